//! Arrow's arrays as a table's columns.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatchReader};
use arrow_schema::{DataType, Field, TimeUnit};
use foldhash::HashMap;

use super::Needs;
use crate::error::{Error, Result};
use crate::number::format_number;
use crate::table::{Column, Labels, LevelOrder, Table};

/// Whole numbers beyond this have no `f64` of their own, so they can only be identifiers.
const LARGEST_EXACT: f64 = 9_007_199_254_740_992.0;

/// One column, gathered from one array after another.
#[derive(Default)]
pub(super) struct Gathered {
    numbers: Vec<f64>,
    labels: Option<Interned>,
    unusable: Option<String>,
}

struct Interned {
    codes: Vec<u32>,
    known: HashMap<String, u32>,
    order: LevelOrder,
}

impl Interned {
    fn code(&mut self, text: Option<&str>) -> u32 {
        let (Some(text), next) = (text, self.known.len() as u32) else { return Labels::MISSING };
        self.known
            .get(text)
            .copied()
            .unwrap_or_else(|| *self.known.entry(text.into()).or_insert(next))
    }

    fn extend<T: AsRef<str>>(&mut self, texts: impl Iterator<Item = Option<T>>) {
        for text in texts {
            let code = self.code(text.as_ref().map(T::as_ref));
            self.codes.push(code);
        }
    }
}

impl Gathered {
    /// The column as labels, which any numbers so far then become.
    fn labels(&mut self, order: LevelOrder) -> &mut Interned {
        self.labels.get_or_insert_with(|| {
            let mut labels = Interned { codes: Vec::new(), known: HashMap::default(), order };
            labels.extend(
                self.numbers.drain(..).map(|value| (!value.is_nan()).then(|| format_number(value))),
            );
            labels
        })
    }

    fn numbers<T: ArrowPrimitiveType>(
        &mut self,
        array: &dyn Array,
        value: impl Fn(T::Native) -> f64,
    ) {
        let (array, first) = (array.as_primitive::<T>(), self.numbers.len());
        self.numbers.extend(array.values().iter().map(|&raw| value(raw)));
        for (row, valid) in array.nulls().into_iter().flatten().enumerate() {
            self.numbers[first + row] = if valid { self.numbers[first + row] } else { f64::NAN };
        }
        if let Some(labels) = &mut self.labels {
            labels.extend(
                self.numbers.drain(..).map(|value| (!value.is_nan()).then(|| format_number(value))),
            );
        }
    }

    fn long<T: ArrowPrimitiveType<Native: ToString>>(
        &mut self,
        array: &dyn Array,
        value: impl Fn(T::Native) -> f64,
    ) {
        let values = array.as_primitive::<T>();
        if values.iter().flatten().all(|raw| value(raw).abs() < LARGEST_EXACT) {
            return self.numbers::<T>(array, value);
        }
        self.labels(LevelOrder::Arbitrary)
            .extend(values.iter().map(|raw| raw.map(|raw| raw.to_string())));
    }

    /// Dates are text, as they would be in a delimited file.
    fn times<T: ArrowTemporalType>(&mut self, array: &dyn Array)
    where
        i64: From<T::Native>,
    {
        let times = array.as_primitive::<T>();
        let text = |row: usize| {
            times
                .value_as_datetime(row)
                .filter(|_| times.is_valid(row))
                .map(|time| time.to_string().replace(" 00:00:00", ""))
        };
        self.labels(LevelOrder::Arbitrary).extend((0..times.len()).map(text));
    }

    pub fn repeat(&mut self, text: Option<&str>, rows: usize) {
        let labels = self.labels(LevelOrder::Arbitrary);
        let code = labels.code(text);
        labels.codes.extend(std::iter::repeat_n(code, rows));
    }

    pub fn append(&mut self, field: &Field, array: &dyn Array) {
        let scaled = |scale: &i8| 10f64.powi(i32::from(*scale));
        match array.data_type() {
            DataType::Float64 => self.numbers::<Float64Type>(array, |value| value),
            DataType::Float32 => self.numbers::<Float32Type>(array, f64::from),
            DataType::Float16 => self.numbers::<Float16Type>(array, f64::from),
            DataType::Int8 => self.numbers::<Int8Type>(array, f64::from),
            DataType::Int16 => self.numbers::<Int16Type>(array, f64::from),
            DataType::Int32 => self.numbers::<Int32Type>(array, f64::from),
            DataType::UInt8 => self.numbers::<UInt8Type>(array, f64::from),
            DataType::UInt16 => self.numbers::<UInt16Type>(array, f64::from),
            DataType::UInt32 => self.numbers::<UInt32Type>(array, f64::from),
            DataType::Int64 => self.long::<Int64Type>(array, |value| value as f64),
            DataType::UInt64 => self.long::<UInt64Type>(array, |value| value as f64),
            DataType::Decimal32(_, scale) => {
                self.numbers::<Decimal32Type>(array, |value| f64::from(value) / scaled(scale))
            }
            DataType::Decimal64(_, scale) => {
                self.numbers::<Decimal64Type>(array, |value| value as f64 / scaled(scale))
            }
            DataType::Decimal128(_, 0) => self.long::<Decimal128Type>(array, |value| value as f64),
            DataType::Decimal128(_, scale) => {
                self.numbers::<Decimal128Type>(array, |value| value as f64 / scaled(scale))
            }
            DataType::Date32 => self.times::<Date32Type>(array),
            DataType::Date64 => self.times::<Date64Type>(array),
            DataType::Timestamp(TimeUnit::Second, _) => self.times::<TimestampSecondType>(array),
            DataType::Timestamp(TimeUnit::Millisecond, _) => {
                self.times::<TimestampMillisecondType>(array)
            }
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                self.times::<TimestampMicrosecondType>(array)
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                self.times::<TimestampNanosecondType>(array)
            }
            DataType::Null if self.labels.is_some() => self.repeat(None, array.len()),
            DataType::Null => self.numbers.extend(std::iter::repeat_n(f64::NAN, array.len())),
            DataType::Boolean => {
                let labels = self.labels(LevelOrder::Ranked);
                let codes = [labels.code(Some("False")), labels.code(Some("True"))];
                let code = |truth: Option<bool>| {
                    truth.map_or(Labels::MISSING, |truth| codes[usize::from(truth)])
                };
                labels.codes.extend(array.as_boolean().iter().map(code));
            }
            DataType::Utf8 => {
                self.labels(LevelOrder::Arbitrary).extend(array.as_string::<i32>().iter())
            }
            DataType::LargeUtf8 => {
                self.labels(LevelOrder::Arbitrary).extend(array.as_string::<i64>().iter())
            }
            DataType::Utf8View => {
                self.labels(LevelOrder::Arbitrary).extend(array.as_string_view().iter())
            }
            DataType::Dictionary(..) => self.dictionary(field, array),
            other => {
                let problem = format!(
                    "has the type {other}; turn it into numbers or text, or leave it out of the formula"
                );
                self.unusable = Some(problem);
            }
        }
    }

    fn dictionary(&mut self, field: &Field, array: &dyn Array) {
        let (dictionary, mut values) = (array.as_any_dictionary(), Self::default());
        values.append(field, dictionary.values());
        let values = values.finish();
        if let Column::Unusable(problem) = values {
            return self.unusable = Some(problem);
        }
        // Polars lists a categorical's levels as it met them, which declares nothing.
        let order = match field.dict_is_ordered() {
            _ if field.metadata().keys().any(|key| key.starts_with("_PL_CATEGORICAL")) => {
                LevelOrder::Arbitrary
            }
            Some(true) => LevelOrder::Ranked,
            _ => LevelOrder::Declared,
        };
        let labels = self.labels(order);
        let codes: Vec<u32> =
            (0..dictionary.values().len()).map(|at| labels.code(Some(&values.text(at)))).collect();
        let keys =
            if codes.is_empty() { vec![0; array.len()] } else { dictionary.normalized_keys() };
        let code = |(row, key): (usize, usize)| {
            *codes.get(key).filter(|_| array.is_valid(row)).unwrap_or(&Labels::MISSING)
        };
        labels.codes.extend(keys.into_iter().enumerate().map(code));
    }

    pub fn finish(self) -> Column<'static> {
        match (self.unusable, self.labels) {
            (Some(problem), _) => Column::Unusable(problem),
            (None, Some(Interned { codes, known, order })) => {
                let mut levels = vec![String::new(); known.len()];
                known.into_iter().for_each(|(level, code)| levels[code as usize] = level);
                Column::Labels(Labels::new(codes, levels, order))
            }
            (None, None) => Column::Numbers(self.numbers.into()),
        }
    }
}

/// The needed columns of an Arrow stream.
pub fn read_arrow(stream: impl RecordBatchReader, needs: &Needs) -> Result<Table<'static>> {
    let schema = stream.schema();
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let mut columns: Vec<Option<Gathered>> =
        needs.selects(&names).into_iter().map(|needed| needed.then(Gathered::default)).collect();
    let mut rows = 0;
    for batch in stream {
        let batch = batch.map_err(|error| Error::File {
            name: "the Arrow stream".into(),
            problem: error.to_string(),
        })?;
        rows += batch.num_rows();
        for ((column, field), array) in columns.iter_mut().zip(schema.fields()).zip(batch.columns())
        {
            column.iter_mut().for_each(|column| column.append(field, array));
        }
    }
    let add = |table: Table<'static>, (name, column): (&String, Option<Gathered>)| {
        table.with(name, column.map_or_else(Column::unread, Gathered::finish))
    };
    Ok(names.iter().zip(columns).fold(Table::with_rows(rows), add))
}

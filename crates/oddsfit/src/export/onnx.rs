//! A model as an ONNX graph with one input for each column, and in double precision throughout.

use std::collections::HashMap;

use oddsfit_data::Error as TableError;
use oddsfit_data::symbolic::{DateField, Function, Key, Node, Program, Relation, Test, cases};
use prost::Message;

use super::Export;
use super::date_words::{MERIDIEM_HOURS, month_numbers};
use super::onnx_proto::{self, Attribute, DOUBLE, INT64, STRING, Tensor, Value};
use crate::error::Result;

const MACHINE_LEARNING: &str = "ai.onnx.ml";

/// The operator set that is enough without dates, and the first that has regular expressions.
const OPERATOR_SETS: [i64; 2] = [17, 20];

struct GraphBuilder<'a> {
    program: &'a Program,
    graph: onnx_proto::Graph,
    steps: Vec<String>,
    /// The element type of each input.
    inputs: HashMap<String, i32>,
    /// An input that is read both as text and as a number.
    mixed_input: Option<String>,
    /// The value of each field of a date that has been read.
    date_fields: HashMap<(String, DateField), String>,
}

impl GraphBuilder<'_> {
    fn fresh_name(&self) -> String {
        format!("oddsfit/{}", self.graph.node.len() + self.graph.initializer.len())
    }

    fn operate(&mut self, operator: &str, inputs: &[&str], attribute: Vec<Attribute>) -> String {
        let (name, domain) =
            (self.fresh_name(), if operator == "LabelEncoder" { MACHINE_LEARNING } else { "" });
        let input = inputs.iter().map(|&input| input.into()).collect();
        self.graph.node.push(onnx_proto::NodeProto {
            input,
            output: vec![name.clone()],
            op_type: operator.into(),
            attribute,
            domain: domain.into(),
        });
        name
    }

    fn constant(&mut self, tensor: Tensor) -> String {
        let name = self.fresh_name();
        self.graph.initializer.push(Tensor { name: name.clone(), ..tensor });
        name
    }

    fn input(&mut self, name: &str, kind: i32) -> String {
        match self.inputs.insert(name.into(), kind) {
            None => self.graph.input.push(Value::column(name, kind)),
            Some(earlier) if earlier != kind => self.mixed_input = Some(name.into()),
            Some(_) => {}
        }
        name.into()
    }

    /// Each row's index in `keys`, or the number of keys if it is not among them.
    fn position(&mut self, subject: &str, keys: Tensor) -> String {
        let count = keys.dims[0];
        let indices = Attribute::tensor("values_tensor", Tensor::integers((0..count).collect()));
        let absent = Attribute::tensor("default_tensor", Tensor::integers(vec![count]));
        self.operate(
            "LabelEncoder",
            &[subject],
            vec![Attribute::tensor("keys_tensor", keys), indices, absent],
        )
    }

    fn table(&mut self, keys: &[Key], values: &[f64]) -> String {
        // Each key has one level more, for whatever is unseen.
        let (mut index, mut positions) = (None::<String>, vec![Some(0)]);
        for key in keys {
            let (subject, levels) = match key {
                Key::Text(column, levels) => (self.input(column, STRING), Tensor::texts(levels)),
                Key::Number(node, levels) => (self.node(node), Tensor::numbers(levels.clone())),
            };
            let (mut own, count) = (self.position(&subject, levels), key.levels());
            if let Some(earlier) = index {
                let stride = self.constant(Tensor::integers(vec![count as i64 + 1]));
                let scaled = self.operate("Mul", &[&earlier, &stride], Vec::new());
                own = self.operate("Add", &[&scaled, &own], Vec::new());
            }
            let with = |earlier: Option<usize>| {
                (0..=count).map(move |level| {
                    earlier.filter(|_| level < count).map(|position| position * count + level)
                })
            };
            (index, positions) = (Some(own), positions.into_iter().flat_map(with).collect());
        }
        let table = self.constant(Tensor::numbers(
            positions
                .into_iter()
                .map(|earlier| earlier.map_or(f64::NAN, |position| values[position]))
                .collect(),
        ));
        self.operate("Gather", &[&table, &index.unwrap_or_default()], Vec::new())
    }

    fn cast(&mut self, value: &str, kind: i32) -> String {
        self.operate("Cast", &[value], vec![Attribute::integer("to", kind)])
    }

    /// Not every runtime has `Floor` for doubles. A cast loses a NaN, which the product restores.
    fn floor(&mut self, value: &Node) -> String {
        let (value, zero) = (self.node(value), self.node(&0.0.into()));
        let whole = self.cast(&value, INT64);
        let (whole, gate) =
            (self.cast(&whole, DOUBLE), self.operate("Mul", &[&value, &zero], Vec::new()));
        self.operate("Add", &[&whole, &gate], Vec::new())
    }

    /// `then` where the whole of the column `name` matches `pattern`, in any case, and else `otherwise`.
    fn if_matching(&mut self, name: &str, pattern: &str, then: f64, otherwise: &str) -> String {
        let (text, pattern) =
            (self.input(name, STRING), Attribute::text("pattern", &format!("(?is){pattern}")));
        let (matches, then) =
            (self.operate("RegexFullMatch", &[&text], vec![pattern]), self.node(&then.into()));
        self.operate("Where", &[&matches, &then, otherwise], Vec::new())
    }

    /// One `field` of a column of dates. ONNX can match a text but cannot take a part of it, so a
    /// number is put together from a match for each bit of each digit.
    fn date_field(&mut self, name: &str, field: DateField) -> String {
        const BITS: [(f64, &str); 4] =
            [(1.0, "[13579]"), (2.0, "[2367]"), (4.0, "[4567]"), (8.0, "[89]")];
        let (nan, zero) = (self.node(&f64::NAN.into()), self.node(&0.0.into()));
        let mut by_word = |words: Vec<(&str, u8)>| {
            words.into_iter().rfold(nan.clone(), |later, (word, value)| {
                self.if_matching(name, &format!(".*{word}.*"), value.into(), &later)
            })
        };
        // Each digit as the pattern before it, the pattern after it, and its power of ten.
        let (whole, digits): (_, Vec<_>) = match field {
            DateField::MonthName => return by_word(month_numbers()),
            DateField::Meridiem => return by_word(MERIDIEM_HOURS.into()),
            DateField::Digits(run) => {
                // Only the first three runs may be a year.
                let (start, most) =
                    (format!(r"\D*(?:\d+\D+){{{run}}}"), if run < 3 { 4 } else { 2 });
                let digit =
                    |power| (format!(r"{start}\d*"), format!(r"\d{{{power}}}(?:\D.*)?"), power);
                (format!(r"{start}\d{{1,{most}}}(?:\D.*)?"), (0..most).map(digit).collect())
            }
            DateField::Seconds(run) => {
                let start = format!(r"\D*(?:\d+\D+){{{}}}\d+:", run - 1);
                let digit = |power: i32| {
                    let before = match power {
                        0.. => format!(r"\d{{{}}}", 1 - power),
                        _ => format!(r"\d\d\.\d{{{}}}", -1 - power),
                    };
                    (format!("{start}{before}"), ".*".into(), power)
                };
                (format!(r"{start}\d\d.*"), (-6..2).map(digit).collect())
            }
        };
        let mut total = self.if_matching(name, &whole, 0.0, &nan);
        for (before, after, power) in digits {
            for (bit, class) in BITS {
                let value = self.if_matching(
                    name,
                    &format!("{before}{class}{after}"),
                    bit * 10f64.powi(power),
                    &zero,
                );
                total = self.operate("Add", &[&total, &value], Vec::new());
            }
        }
        total
    }

    fn apply<'a>(
        &mut self,
        operator: &str,
        operands: impl IntoIterator<Item = &'a Node>,
    ) -> String {
        let inputs: Vec<String> = operands.into_iter().map(|operand| self.node(operand)).collect();
        self.operate(operator, &Vec::from_iter(inputs.iter().map(String::as_str)), Vec::new())
    }

    fn test(&mut self, Test(left, relation, right): &Test) -> String {
        let operator = match relation {
            Relation::Less => "Less",
            Relation::AtMost => "LessOrEqual",
            Relation::Equal => "Equal",
        };
        self.apply(operator, [left, right])
    }

    fn node(&mut self, node: &Node) -> String {
        match node {
            Node::Number(value) => self.constant(Tensor::numbers(vec![*value])),
            Node::Gap(name) => {
                let (given, [yes, no]) =
                    (self.input(name, DOUBLE), [1.0, 0.0].map(|value| self.node(&value.into())));
                let is_missing = self.operate("IsNaN", &[&given], Vec::new());
                self.operate("Where", &[&is_missing, &yes, &no], Vec::new())
            }
            Node::Column(name) => {
                let given = self.input(name, DOUBLE);
                let Some(limit) = self.program.notation(name).fraction_limit else { return given };
                let [limit, nan] = [limit, f64::NAN].map(|value| self.node(&value.into()));
                let size = self.operate("Abs", &[&given], Vec::new());
                let is_fraction = self.operate("LessOrEqual", &[&size, &limit], Vec::new());
                self.operate("Where", &[&is_fraction, &given, &nan], Vec::new())
            }
            Node::Truth(name) => {
                let spellings = |words: [&str; 2], digit: &str| {
                    [words.map(cases).concat(), vec![digit.into()]].concat()
                };
                let spellings =
                    [spellings(["no", "false"], "0"), spellings(["yes", "true"], "1")].concat();
                self.table(&[Key::Text(name.clone(), spellings)], &[[0.0; 7], [1.0; 7]].concat())
            }
            Node::DateField(name, field) => {
                let key = (name.clone(), *field);
                let value = self
                    .date_fields
                    .get(&key)
                    .cloned()
                    .unwrap_or_else(|| self.date_field(name, *field));
                self.date_fields.entry(key).or_insert(value).clone()
            }
            Node::Step(step) => self.steps[*step].clone(),
            Node::Call(function, inner) => {
                let operator = match function {
                    Function::Abs => "Abs",
                    Function::Exp => "Exp",
                    Function::Floor => return self.floor(inner),
                    Function::Ln => "Log",
                    Function::Sqrt => "Sqrt",
                };
                self.apply(operator, [&**inner])
            }
            Node::Arithmetic(left, sign, right) => {
                let operator = match sign {
                    '+' => "Add",
                    '-' => "Sub",
                    '*' => "Mul",
                    '/' => "Div",
                    _ => "Pow",
                };
                self.apply(operator, [&**left, right])
            }
            Node::Select(select) => {
                let (test, then, otherwise) =
                    (self.test(&select.0), self.node(&select.1), self.node(&select.2));
                self.operate("Where", &[&test, &then, &otherwise], Vec::new())
            }
            Node::Table(keys, values) => self.table(keys, values),
            // ONNX has no operator that raises an error, but a runtime stops at an index that is
            // out of range.
            Node::Abort(flag, _) => {
                let (flag, zero) = (self.node(flag), self.node(&0.0.into()));
                let index = self.position(&flag, Tensor::numbers(vec![0.0]));
                self.operate("Gather", &[&zero, &index], Vec::new())
            }
            Node::Greatest(nodes) => self.apply("Max", nodes),
        }
    }

    fn label(&mut self, labels: &[(Test, String)]) -> String {
        let mut index = self.constant(Tensor::integers(vec![labels.len() as i64]));
        for (position, (test, _)) in labels.iter().enumerate().rev() {
            let (test, own) =
                (self.test(test), self.constant(Tensor::integers(vec![position as i64])));
            index = self.operate("Where", &[&test, &own, &index], Vec::new());
        }
        let names = self.constant(Tensor::texts(&Vec::from_iter(
            labels.iter().map(|label| label.1.clone()).chain([String::new()]),
        )));
        self.operate("Gather", &[&names, &index], Vec::new())
    }
}

impl Export {
    /// The bytes of an ONNX model. Each column is an input of one dimension, of doubles or of
    /// strings, and each result is an output with the name that `predict` gives it.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let mut builder = GraphBuilder {
            program: &self.program,
            graph: Default::default(),
            steps: Vec::new(),
            inputs: HashMap::new(),
            mixed_input: None,
            date_fields: HashMap::new(),
        };
        for step in &self.program.steps {
            let name = builder.node(step);
            builder.steps.push(name);
        }
        let mut results: Vec<_> = self
            .numbers
            .iter()
            .map(|(name, node)| (name.as_str(), builder.node(node), DOUBLE))
            .collect();
        results.extend(
            self.texts.iter().map(|(name, cases)| (name.as_str(), builder.label(cases), STRING)),
        );
        let clash = builder.graph.input.iter().find(|input| {
            input.name.starts_with("oddsfit/")
                || results.iter().any(|result| result.0 == input.name)
        });
        match (clash, &builder.mixed_input) {
            (Some(input), _) => return Err(TableError::column(&input.name, "is also the name of a result, and ONNX names must differ; rename the column, and refit").into()),
            (_, Some(name)) => return Err(TableError::column(name, "is used both as text and as a number, and an ONNX input has one type; use it one way, and refit").into()),
            _ if builder.inputs.is_empty() => return Err(crate::error::Error::Data("the model reads no column, so an ONNX graph of it would have no input".into())),
            _ => {}
        }
        for (name, value, kind) in results {
            builder.operate("Identity", &[&value], Vec::new());
            builder.graph.node.last_mut().expect("one was just added").output = vec![name.into()];
            builder.graph.output.push(Value::column(name, kind));
        }
        let sets = [
            ("", OPERATOR_SETS[usize::from(!builder.date_fields.is_empty())]),
            (MACHINE_LEARNING, 4),
        ]
        .map(|(domain, version)| onnx_proto::OperatorSet { domain: domain.into(), version });
        let graph = Some(onnx_proto::Graph { name: "oddsfit".into(), ..builder.graph });
        Ok(onnx_proto::ModelProto {
            ir_version: 9,
            producer_name: "oddsfit".into(),
            graph,
            opset_import: sets.into(),
        }
        .encode_to_vec())
    }
}

//! R's vectors and lists as JSON values, and back.

use savvy::{
    NotAvailableValue, NullSexp, OwnedListSexp, OwnedLogicalSexp, OwnedRealSexp, OwnedStringSexp,
    Sexp, TypedSexp,
};
use serde_json::Value;

/// A vector of one value without a name is that value, and anything with names is an object.
pub(crate) fn from_r(given: Sexp) -> savvy::Result<Value> {
    // R writes whole numbers as doubles, and JSON's numbers have no infinity.
    let number = |own: f64| match own {
        _ if !own.is_finite() => Value::from(own.to_string()),
        _ if own.fract() == 0.0 && own.abs() < 9e15 => Value::from(own as i64),
        _ => Value::from(own),
    };
    let (names, is_list, kind) =
        (given.get_names(), given.is_list(), given.get_human_readable_type_name());
    let mut items: Vec<Value> = match given.into_typed() {
        TypedSexp::Null(_) => return Ok(Value::Null),
        TypedSexp::Logical(own) => own
            .as_slice_raw()
            .iter()
            .map(|own| if own.is_na() { "NA".into() } else { (*own != 0).into() })
            .collect(),
        TypedSexp::Integer(own) => {
            own.iter().map(|own| if own.is_na() { "NA".into() } else { (*own).into() }).collect()
        }
        TypedSexp::Real(own) => own.iter().copied().map(number).collect(),
        TypedSexp::String(own) => own.iter().map(Value::from).collect(),
        TypedSexp::List(own) => own.values_iter().map(from_r).collect::<savvy::Result<_>>()?,
        _ => vec![format!("<{kind}>").into()],
    };
    Ok(match names {
        Some(names) => names.into_iter().zip(items).collect(),
        None if items.len() == 1 && !is_list => items.remove(0),
        None => items.into(),
    })
}

fn as_number(value: &Value) -> Option<f64> {
    match value {
        Value::Null => Some(f64::na()),
        Value::String(text) if text == "+inf" || text == "-inf" => text.parse().ok(),
        other => other.as_f64(),
    }
}

/// A list of the `values` that `make` gives, each of which is protected before the next is made.
pub(crate) fn named_list<'a, T>(
    items: impl ExactSizeIterator<Item = (&'a str, T)>,
    make: impl Fn(T) -> savvy::Result<Sexp>,
) -> savvy::Result<Sexp> {
    let mut list = OwnedListSexp::new(items.len(), true)?;
    for (index, (name, item)) in items.enumerate() {
        list.set_value(index, make(item)?)?;
        list.set_name(index, name)?;
    }
    list.into()
}

/// An array of numbers or of texts is a vector, and any other is a list.
pub(crate) fn to_r(value: &Value) -> savvy::Result<Sexp> {
    match value {
        Value::Null => NullSexp.into(),
        Value::Bool(own) => OwnedLogicalSexp::try_from_scalar(*own)?.into(),
        Value::Number(own) => {
            OwnedRealSexp::try_from_scalar(own.as_f64().unwrap_or(f64::NAN))?.into()
        }
        Value::String(own) => OwnedStringSexp::try_from_scalar(own)?.into(),
        Value::Object(own) => {
            named_list(own.iter().map(|(name, value)| (name.as_str(), value)), to_r)
        }
        Value::Array(own)
            if let Some(numbers) = Option::<Vec<_>>::from_iter(own.iter().map(as_number)) =>
        {
            OwnedRealSexp::try_from_slice(numbers)?.into()
        }
        Value::Array(own)
            if let Some(texts) = Option::<Vec<_>>::from_iter(own.iter().map(Value::as_str)) =>
        {
            OwnedStringSexp::try_from_slice(texts)?.into()
        }
        Value::Array(own) => {
            let mut list = OwnedListSexp::new(own.len(), false)?;
            own.iter()
                .enumerate()
                .try_for_each(|(index, own)| list.set_value(index, to_r(own)?))?;
            list.into()
        }
    }
}

//! Numbers as JSON holds them.

use serde::Serializer;

/// Writes a count that is whole without a fraction.
pub(crate) fn count<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.fract() == 0.0 && value.abs() < 1e15 {
        serializer.serialize_i64(*value as i64)
    } else {
        serializer.serialize_f64(*value)
    }
}

/// `value`, if JSON can hold it.
pub(crate) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// Writes names and their values as an object, in their order.
pub(crate) fn pairs_as_map<S: serde::Serializer>(
    pairs: &[(String, impl serde::Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}

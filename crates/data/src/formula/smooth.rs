//! `s(x, by=g)`, which is short for other terms.

use super::{Builtin, Expr};

impl Expr {
    /// Whether it has a penalized smooth anywhere.
    pub(crate) fn has_smooth(&self) -> bool {
        self.find(&|part| part.function() == Some(Builtin::Smooth)).is_some()
    }
}

/// `terms` with `(s(x):g + g)` for each `s(x, by=g)`. Every curve is centred, so without `g` itself
/// all of its levels would have to share one mean.
pub(super) fn with_by_expanded(terms: &Expr) -> Expr {
    let Expr::Call(name, arguments) = terms else {
        return terms.map_operands(|_, operand| with_by_expanded(operand));
    };
    let (by, others): (Vec<_>, Vec<_>) =
        arguments.iter().cloned().partition(|argument| argument.0.as_deref() == Some("by"));
    let ([(_, by)], Some(Builtin::Smooth)) = (&by[..], terms.function()) else {
        return terms.clone();
    };
    let curves = Expr::Chain(Expr::Call(name.clone(), others).into(), vec![(":", by.clone())]);
    Expr::Group(Expr::Chain(curves.into(), vec![("+", by.clone())]).into())
}

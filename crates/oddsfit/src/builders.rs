//! Chainable setters for the structs of options.

/// Gives a struct of options one method for each field, with the field's name.
///
/// An entry is `field: Argument`, or `field: Argument => Owned` where the argument is converted
/// first. An optional field is set to `Some`. Leaving a field out is a compile error,
/// unless it is listed after the braces as private.
macro_rules! builders {
    ($options:ident $(<$life:lifetime>)? { $($field:ident: $given:ty $(=> $owned:ty)?,)* } $(, $private:ident)*) => {
        impl $(<$life>)? $options $(<$life>)? {
            $(
                #[doc = concat!(
                    "Sets [`", stringify!($field), "`](#structfield.", stringify!($field), ")."
                )]
                #[must_use]
                pub fn $field(mut self, value: $given) -> Self {
                    $(let value = <$owned>::from(value);)?
                    self.$field = value.into();
                    self
                }
            )*
        }

        const _: fn($options) = |$options { $($field: _,)* $($private: _,)* }| ();
    };
}

pub(crate) use builders;

//! Any text as a formula. A model that it gives must load again.
#![no_main]

use oddsfit::{Fit, Query, Spec};

libfuzzer_sys::fuzz_target!(|formula: &str| {
    let table = oddsfit_fuzz::rows();
    if let Ok(fit) = Spec::new(formula).penalty(1.0).threads(1).fit(&table) {
        let loaded = Fit::from_json(&fit.to_json()).expect("a saved model loads");
        loaded.predict(&table).expect("the fitted rows can be predicted");
        drop(loaded.export().and_then(|export| export.to_sql(&Query::default())));
    }
});

//! Any bytes as a table of any format, fitted whole and in parts.
#![no_main]

use oddsfit::{Memory, Method, Spec};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The readers catch the panics of the format libraries, which libFuzzer's hook would not let them.
    std::panic::set_hook(Box::new(|panic| eprintln!("{panic}")));
    oddsfit_fuzz::with_file(bytes, |source| {
        let spec = Spec::new("low ~ age + race").method(Method::Mle).threads(1);
        for memory in [1 << 30, 1 << 10] {
            drop(spec.clone().memory(Memory(memory)).fit_file(source).map(|fit| fit.to_string()));
        }
    });
});

//! Any bytes as Vowpal Wabbit's or libsvm's lines.
#![no_main]

use oddsfit::{Learn, Model, Online, read_libsvm};
use oddsfit_fuzz::{serial, with_file};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    with_file(bytes, |source| {
        drop(read_libsvm(source, &serial()));
        let cross = bytes.contains(&b'|').then(|| vec!["ab".into(), "a:a".into()]);
        let mut model = Online::new(&Learn { bits: Some(6), cross, ..Learn::default() })
            .expect("the settings are sound");
        if model.learn(source, None, &|_| (), &serial()).is_ok() {
            assert!(model.standing().progressive_log_loss.is_none_or(f64::is_finite));
            model
                .predict_file(source, &[], false, &serial(), &mut std::io::sink())
                .expect("what was learned can be predicted");
        }
    });
});

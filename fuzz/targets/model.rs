//! Any bytes as a model file.
#![no_main]

use oddsfit::{FailureStudy, Judge, Query, Saved};
use oddsfit_fuzz::{rows, serial};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mut study) = FailureStudy::from_json(&String::from_utf8_lossy(bytes)) {
        let failed = Vec::from_iter(study.ask().iter().map(|point| point[0] > 0.0));
        drop(study.tell(&failed, &serial()));
        drop(study.estimate().to_string());
    }
    let Ok(saved) = Saved::from_bytes(bytes) else { return };
    drop((saved.to_string(), saved.to_csv(), saved.report(None, &serial())));
    drop(saved.model().predict_with(&rows(), bytes.len().is_multiple_of(2), &serial()));
    drop(Judge::default().model(saved.model(), &rows(), &serial()));
    drop(saved.export().map(|export| (export.to_sql(&Query::default()), export.to_onnx())));
});

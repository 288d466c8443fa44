//! How well scores rank and how well probabilities are calibrated. Weights and ties are exact.

mod calibration;
mod clustered;
mod discrimination;
mod ranking;

pub use calibration::{Group, hosmer_lemeshow, recalibration_line};
pub use discrimination::{Confusion, Decile, Discrimination};
pub use ranking::{Cases, Ranking};

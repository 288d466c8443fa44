//! How well scores rank and how well probabilities are calibrated. Weights and ties are exact.

mod calibration;
mod discrimination;
mod placements;
mod ranking;
mod recalibration;

pub use calibration::{Group, hosmer_lemeshow};
pub use discrimination::{Confusion, Decile, Discrimination};
pub use placements::Placements;
pub use ranking::{Cases, Ranking};
pub use recalibration::{Bounded, CurvePoint, Recalibrator, Sampling};

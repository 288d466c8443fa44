//! The Rust front, small and large; growth with the rows and the threads; and a pass beside a read.

use std::hint::black_box;
use std::time::Instant;

use oddsfit::arrays::{Matrix, Options, Problem, Targets};
use oddsfit::{CardSpec, Judge, Learn, Link, Online, Result, Runtime, Spec, Table};

const WIDTH: usize = 50;

/// The least milliseconds of several runs.
fn time<T>(mut run: impl FnMut() -> Result<T>) -> Result<f64> {
    let (start, mut least) = (Instant::now(), f64::INFINITY);
    while start.elapsed().as_secs_f64() < 1.0 {
        let lap = Instant::now();
        black_box(run()?);
        least = least.min(lap.elapsed().as_secs_f64() * 1e3);
    }
    Ok(least)
}

fn sample(rows: usize) -> (Vec<f64>, Vec<u8>) {
    let mut rng = fastrand::Rng::with_seed(0);
    let values: Vec<f64> = (0..rows * WIDTH).map(|_| 2.0 * rng.f64() - 1.0).collect();
    let flags = values
        .chunks(WIDTH)
        .map(|row| u8::from(rng.f64() * (1.0 + row[..10].iter().sum::<f64>().exp()) < 1.0))
        .collect();
    (values, flags)
}

fn main() -> Result<()> {
    for rows in [500, 200_000, 2_000_000] {
        let ((values, flags), runtime) = (sample(rows), &Runtime::default());
        let mut table =
            Table::new().numbers("y", Vec::from_iter(flags.iter().map(|&flag| f64::from(flag))));
        for column in 0..10 {
            table = table.numbers(
                &format!("x{column}"),
                Vec::from_iter(values[column..].iter().step_by(WIDTH).copied()),
            );
        }
        let (spec, learn) =
            (Spec::new("y ~ ."), Learn { formula: Some("y ~ .".into()), ..Learn::default() });
        let (fit, probit) = (spec.fit(&table)?, spec.clone().link(Link::Probit));
        let ridge = || {
            Problem::new(
                Matrix::from_rows(&values, WIDTH)?,
                Targets::binary(&flags),
                Options::default(),
            )?
            .fit(1e-6, None)
        };
        let read = || Ok(runtime.map(values.chunks(1 << 18), oddsfit_kernels::sum)?);
        println!("{rows} rows");
        for (name, milliseconds) in [
            ("fit of 10 columns", time(|| spec.fit(&table))?),
            ("probit", time(|| probit.fit(&table))?),
            ("probit on one thread", time(|| probit.fit_on(&table, &runtime.serial()))?),
            ("predict", time(|| fit.predict(&table))?),
            ("evaluate", time(|| Judge::default().model(&fit, &table, runtime))?),
            ("report", time(|| fit.report(Some(&table), runtime))?),
            ("scorecard", time(|| CardSpec::new("y ~ .").fit(&table, runtime))?),
            ("learn", time(|| Online::new(&learn)?.learn_table(&table, &Runtime::default()))?),
            ("ridge of 50 columns", time(ridge)?),
            ("one pass over them", time(|| pass(&values, &flags))?),
            ("one read of them", time(read)?),
        ] {
            println!("  {name:24}{milliseconds:10.2} ms");
        }
    }
    Ok(())
}

/// The loss and the gradient at the start, and little else.
fn pass(values: &[f64], flags: &[u8]) -> Result<Vec<f64>> {
    Problem::new(
        Matrix::from_rows(values, WIDTH)?,
        Targets::binary(flags),
        Options { standardize: false, ..Options::default() },
    )?
    .default_penalties()
}

//! `ringtune predict`.

use ringtune_core::{Algorithm, Backend, Collective, MAX_RANKS, Size};
use ringtune_schedule::{Counts, LinkCost};
use ringtune_tuner::FittedLink;
use serde::Serialize;

use super::{ResultSource, quantity};
use crate::console;
use crate::table::{self, number, time, words};

#[derive(clap::Args)]
#[command(after_help = "Without --latency and --bandwidth, the link is fitted to a stored sweep.")]
pub struct Arguments {
    /// The collective, as in all_reduce
    collective: Collective,
    /// The size of the whole buffer, as in 64Mi
    size: Size,
    /// The number of ranks, up to 16384
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=i64::from(MAX_RANKS)))]
    ranks: u32,
    /// The time of one message, as in 5us
    #[arg(long, value_name = "TIME", value_parser = quantity::time, requires = "bandwidth")]
    latency: Option<f64>,
    /// What each rank can send, as in 25GB/s or 200Gbit/s
    #[arg(long, value_name = "RATE", value_parser = quantity::rate, requires = "latency")]
    bandwidth: Option<f64>,
    /// How fast a rank reduces [default: at no cost]
    #[arg(long, value_name = "RATE", value_parser = quantity::rate, requires = "latency")]
    reduce_rate: Option<f64>,
    /// The id or name of the sweep to fit the link to [default: the cluster's latest]
    #[arg(long, conflicts_with = "latency")]
    sweep: Option<String>,
    #[command(flatten)]
    source: ResultSource,
    /// Print the prediction as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Price {
    algorithm: Algorithm,
    steps: u32,
    bytes_sent: u64,
    predicted_us: f64,
    predicted_busbw: f64,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { collective, size, ranks, latency, bandwidth, reduce_rate, sweep, source, json } =
        arguments;
    let (link, fitted) = match latency.zip(bandwidth) {
        Some((latency_us, rate)) => (
            LinkCost {
                latency_us,
                us_per_byte: 1e6 / rate,
                us_per_reduced_byte: reduce_rate.map_or(0.0, |rate| 1e6 / rate),
            },
            None,
        ),
        None => {
            let query = serde_json::json!({"sweep": sweep});
            let fitted: FittedLink = source
                .ask("fit", &query, async |service| service.fit(&source.cluster, sweep.as_deref()).await)?;
            (fitted.link(), Some(fitted))
        }
    };
    let price = |&algorithm| {
        let counts = Counts::of(collective, algorithm, ranks);
        let (predicted_us, bytes) = (link.price(counts, size.0), size.0 as f64);
        let predicted_busbw = bytes * collective.bus_factor(ranks) / predicted_us.max(1e-9) / 1e3;
        Price {
            algorithm,
            steps: counts.steps,
            bytes_sent: (counts.sent * bytes).round() as u64,
            predicted_us,
            predicted_busbw,
        }
    };
    // On links that are all alike there are no groups, and it would only repeat the ring's price.
    let flat = Backend::Cpu.algorithms(collective).iter().filter(|one| **one != Algorithm::Hierarchical);
    let mut prices: Vec<_> = flat.map(price).collect();
    prices.sort_by(|one, other| one.predicted_us.total_cmp(&other.predicted_us));
    if json {
        let link = serde_json::json!({"latencyUs": link.latency_us, "usPerByte": link.us_per_byte, "usPerReducedByte": link.us_per_reduced_byte});
        return console::print_json(&serde_json::json!({
            "prediction": true, "collective": collective, "bytes": size, "ranks": ranks, "link": link, "fit": fitted, "algorithms": prices,
        }));
    }
    let columns = [
        words("Algorithm", |one: &Price| one.algorithm.to_string()),
        number("Steps", |one: &Price| one.steps.to_string()),
        number("Most bytes sent", |one: &Price| one.bytes_sent.to_string()),
        number("Predicted time (us)", |one: &Price| time(one.predicted_us)),
        number("Busbw (GB/s)", |one: &Price| format!("{:.2}", one.predicted_busbw)),
    ];
    console::print(format_args!(
        "PREDICTION, not a measurement: {collective} of {size} on {ranks} ranks.\n{}\n\n{}",
        describe(link, fitted.as_ref()),
        table::render(&prices, columns)
    ))
}

fn describe(link: LinkCost, fitted: Option<&FittedLink>) -> String {
    let rate = |us_per_byte: f64| {
        if us_per_byte > 0.0 { format!("{:.3} GB/s", 1e-3 / us_per_byte) } else { "no cost".into() }
    };
    let origin = fitted.map_or(String::new(), |fit| {
        format!(
            "\nThat is fitted to {} times of sweep {}, with a median error of {:.0}%.",
            fit.points,
            fit.sweep,
            fit.median_error * 100.0
        )
    });
    format!(
        "Every rank is taken to have its own link: {} us a step, sending at {}, reducing at {}.{origin}",
        time(link.latency_us),
        rate(link.us_per_byte),
        rate(link.us_per_reduced_byte)
    )
}

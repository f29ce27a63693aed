//! Numbers as people read them.

use maud::{Markup, html};
use ringtune_api::describe_speedup;
use ringtune_core::text::counted;
use ringtune_core::{Fingerprint, Shape};

/// Three significant digits.
fn rounded(number: f64) -> String {
    let decimals = [99.95, 9.995].iter().position(|least| number >= *least).unwrap_or(2);
    format!("{number:.decimals$}")
}

/// Drops trailing zeros, for axis labels and exact sizes.
pub(super) fn trimmed(text: String) -> String {
    match text.split_once(' ') {
        Some((number, unit)) if number.contains('.') => {
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        _ => text,
    }
}

fn scaled(mut number: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while number >= step - 0.5 && unit + 1 < units.len() {
        (number, unit) = (number / step, unit + 1);
    }
    format!("{} {}", rounded(number), units[unit])
}

pub(super) fn time(micros: f64) -> String {
    scaled(micros * 1e3, 1e3, &["ns", "µs", "ms", "s"])
}

/// Decimal, as in nccl-tests.
pub(super) fn rate(bytes_per_second: f64) -> String {
    scaled(bytes_per_second, 1e3, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"])
}

pub(super) fn size(bytes: u64) -> String {
    trimmed(scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]))
}

pub(super) fn sizes(least: u64, most: u64) -> String {
    if least == most { size(least) } else { format!("{} – {}", size(least), size(most)) }
}

pub(super) fn factor(factor: f64) -> String {
    format!("{}×", describe_speedup(factor))
}

pub(super) fn interval(bounds: [f64; 2]) -> String {
    bounds.map(describe_speedup).join(" to ")
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", (seconds + 30) / 60),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

pub(super) fn shape(Shape { backend, nodes, ranks }: Shape) -> String {
    format!("{backend}, {} on {}", counted(ranks, "rank"), counted(nodes, "node"))
}

/// The facts that tell most profiles apart.
pub(super) fn hardware(facts: Option<&Fingerprint>) -> String {
    let fact = |name| facts.and_then(|facts| facts.get(name));
    let device = fact(Fingerprint::GPU).or(fact("processor")).map(String::from);
    let library = fact(Fingerprint::NCCL_VERSION).map(|version| format!("NCCL {version}"));
    let path = facts.and_then(Fingerprint::transport).map(|transport| transport.to_string());
    let source = fact(Fingerprint::SOURCE).map(|source| format!("from {source}"));
    Vec::from_iter([device, library, path, source].into_iter().flatten()).join(" · ")
}

/// The script shows it as an age, such as "3 hours ago".
pub(super) fn timestamp(unix_seconds: i64) -> Markup {
    let timestamp = jiff::Timestamp::from_second(unix_seconds).unwrap_or_default();
    let text = timestamp.strftime("%Y-%m-%d %H:%M UTC").to_string();
    html! { time datetime=(timestamp) title=(text) { (text) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits_and_the_right_unit() {
        assert_eq!([0.4567, 9.996, 999.7, 2.5e6].map(time), ["457 ns", "10.0 µs", "1.00 ms", "2.50 s"]);
        assert_eq!([0.0, 2.5e10].map(rate), ["0.00 B/s", "25.0 GB/s"]);
        assert_eq!(
            [0, 100, 1008, 1536, (1 << 20) - 1].map(size),
            ["0 B", "100 B", "1008 B", "1.5 KiB", "1 MiB"]
        );
    }
}

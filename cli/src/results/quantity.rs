//! Times and rates as people type them. A unit is needed, since bits and bytes are too easily mixed up.

fn split(text: &str) -> Option<(f64, &str)> {
    let unit = text.trim_start_matches(|one: char| one.is_ascii_digit() || ". ".contains(one));
    let number = text[..text.len() - unit.len()].trim().parse().ok()?;
    (number < 1e15).then_some((number, unit.trim()))
}

/// In microseconds.
pub(super) fn time(text: &str) -> Result<f64, String> {
    let micros = split(text).and_then(|(number, unit)| match &*unit.to_lowercase() {
        "ns" => Some(number / 1e3),
        "us" | "µs" | "μs" => Some(number),
        "ms" => Some(number * 1e3),
        "s" => Some(number * 1e6),
        _ => None,
    });
    micros.ok_or("expected a time with its unit, as in 5us or 0.1ms".into())
}

/// In bytes a second. `B` is a byte, and `b` and `bit` are a bit. Prefixes are decimal unless they end in `i`.
pub(super) fn rate(text: &str) -> Result<f64, String> {
    let bytes = split(text).and_then(|(number, unit)| {
        let unit = unit.strip_suffix("/s").or(unit.strip_suffix("ps")).unwrap_or(unit);
        let in_bits = unit.strip_suffix("bit").or(unit.strip_suffix('b')).map(|prefix| (prefix, 0.125));
        let (prefix, bytes) = in_bits.or(unit.strip_suffix('B').map(|prefix| (prefix, 1.0)))?;
        let (prefix, base) = prefix.strip_suffix('i').map_or((prefix, 1000.0_f64), |letter| (letter, 1024.0));
        let power = ["", "k", "m", "g", "t"].iter().position(|known| known.eq_ignore_ascii_case(prefix))?;
        Some(number * bytes * base.powi(power as i32))
    });
    bytes
        .filter(|bytes| *bytes >= 1.0)
        .ok_or("expected a rate above 0 with its unit, as in 25GB/s or 200Gbit/s".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_needed_and_bits_are_not_bytes() {
        assert_eq!(["5us", "0.25 ms", "500ns"].map(|text| time(text).unwrap()), [5.0, 250.0, 0.5]);
        assert_eq!(
            ["25GB/s", "200Gbit/s", "200 Gbps", "200mbit", "1GiB/s"].map(|text| rate(text).unwrap()),
            [25e9, 25e9, 25e9, 25e6, 1_073_741_824.0]
        );
        for text in ["", "25", "25G", "0GB/s", "-1us", "NaNus", "1,5GB/s"] {
            assert!(time(text).is_err() && rate(text).is_err(), "{text}");
        }
    }
}

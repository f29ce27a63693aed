//! Guesses what a file is from its start, for the message that refuses it.

const SIGNATURES: [(&[u8], &str); 11] = [
    (b"\x1f\x8b", "a gzip archive (unpack it first)"),
    (b"\x28\xb5\x2f\xfd", "a zstd archive (unpack it first)"),
    (b"\xfd7zXZ", "an xz archive (unpack it first)"),
    (b"BZh9", "a bzip2 archive (unpack it first)"),
    (b"PK\x03\x04", "a zip archive or an Office document"),
    (b"%PDF-", "a PDF document"),
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"\x7fELF", "a program or library"),
    (b"SQLite format", "an SQLite database"),
    (b"\xff\xfe\0\0", "UTF-32 text (save it as UTF-8)"),
];

/// The first entry all of whose phrases occur wins.
const PHRASES: [(&[&str], &str); 11] = [
    (&["<system", "<cpu"], "NCCL's topology XML (for `ringtune topo`)"),
    (&["<graphs"], "NCCL's graph XML (from NCCL_GRAPH_DUMP_FILE, not NCCL_TOPO_DUMP_FILE)"),
    (&["nThread ", "minBytes"], "nccl-tests results (for `ringtune import`)"),
    (&["algbw", "busbw", "count"], "nccl-tests results (for `ringtune import`)"),
    (&["\"nccl_version\""], "nccl-tests results in JSON (for `ringtune import`)"),
    (&["NCCL INFO"], "an NCCL log (for `ringtune doctor`)"),
    (&["NCCL WARN"], "an NCCL log (for `ringtune doctor`)"),
    (&["GPU0", "Affinity"], "the output of `nvidia-smi topo -m` (for `ringtune topo`)"),
    (&["GPU0", "Status Ok"], "the P2P status matrix of `nvidia-smi topo -p2p`"),
    (&["NVIDIA-SMI"], "the output of plain `nvidia-smi`"),
    (&["ROCm System Management"], "the output of `rocm-smi`"),
];

pub(super) fn of_signature(head: &[u8]) -> Option<&'static str> {
    let is_tar = head.get(257..263).is_some_and(|mark| matches!(mark, b"ustar\0" | b"ustar "));
    let signed = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature));
    signed.map(|(_, kind)| *kind).or(is_tar.then_some("a tar archive (unpack it first)"))
}

/// Zeros do not count: a log that several hosts append to over NFS has runs of them.
pub(super) fn is_binary(head: &[u8]) -> bool {
    head.iter().filter(|byte| matches!(byte, 1..=6 | 14..=26 | 28..=31)).count() * 32 > head.len()
}

pub(super) fn of_text(head: &str) -> &'static str {
    if let Some((_, kind)) = PHRASES.iter().find(|(all, _)| all.iter().all(|phrase| head.contains(phrase))) {
        return kind;
    }
    let head = head.trim_start();
    let is_delimited = |mark: char| {
        let mut counts = head.lines().take(3).map(|line| line.matches(mark).count());
        counts.next().is_some_and(|first| first >= 2 && counts.all(|count| count == first))
    };
    let second = head.chars().skip(1).find(|letter| !letter.is_whitespace());
    match (head.chars().next(), second) {
        (None, _) => "an empty file",
        (Some('<'), _) if head.to_ascii_lowercase().contains("<html") => "a web page",
        (Some('<'), _) => "XML of another kind",
        (Some('{'), _) | (Some('['), Some('{' | '"' | ']')) => "JSON of another kind",
        _ if head.contains("apiVersion:") => "a YAML manifest",
        _ if is_delimited(',') || is_delimited(';') => "a CSV table",
        _ => "other text",
    }
}

//! `bench`'s output: nccl-tests' table with the setting that ran at the end of each row, or JSON.

use ringtune_agent::{BenchRow, JobInfo, Timed};
use ringtune_core::{DataType, ReduceOp, Setting};
use serde::Serialize;
use serde_json::json;

use super::Arguments;
use crate::console::{print, print_json};

const HEADINGS: &str = "\
#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong  setting
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RowFigures {
    time_us: f64,
    algbw: f64,
    busbw: f64,
    wrong: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReportRow {
    bytes: u64,
    count: u64,
    #[serde(flatten)]
    out_of_place: RowFigures,
    #[serde(flatten)]
    setting: Setting,
    in_place: Option<RowFigures>,
}

pub(super) struct BenchReport<'a> {
    arguments: &'a Arguments,
    facts: JobInfo,
    lines: Vec<ReportRow>,
}

impl<'a> BenchReport<'a> {
    pub(super) fn start(arguments: &'a Arguments, facts: JobInfo) -> anyhow::Result<Self> {
        if !arguments.json {
            print(format_args!("# ringtune {} {}", ringtune_engine::VERSION, arguments.collective))?;
            let profile = facts.profile.as_deref().unwrap_or("none");
            let transport =
                facts.transport.map_or(String::new(), |transport| format!(" transport={transport}"));
            let inputs = if arguments.fresh { " inputs=fresh" } else { "" };
            let buffers = if arguments.shared_buffers { " buffers=shared" } else { "" };
            print(format_args!("# {}{transport} profile={profile}{inputs}{buffers}", facts.shape))?;
            print(HEADINGS)?;
        }
        Ok(Self { arguments, facts, lines: Vec::new() })
    }

    pub(super) fn add(&mut self, bytes: u64, row: &BenchRow) -> anyhow::Result<()> {
        let Arguments { collective, datatype, op, root, .. } = *self.arguments;
        let ranks = self.facts.shape.ranks;
        let figures = |Timed { time_us, wrong }| {
            let algbw = bytes as f64 / time_us / 1e3;
            RowFigures { time_us, algbw, busbw: algbw * collective.bus_factor(ranks), wrong }
        };
        let count = bytes / datatype.bytes() as u64 / if collective.has_shares() { ranks.into() } else { 1 };
        let (out_of_place, in_place) = (figures(row.out_of_place), row.in_place.map(figures));
        if !self.arguments.json {
            print(format_args!(
                "{bytes:>12}  {count:>12}  {:>8}  {:>6}  {:>6}{}{}  {}",
                type_name(datatype),
                if collective.reduces() { op_name(op) } else { "none" },
                if collective.has_root() { i64::from(root) } else { -1 },
                columns(Some(&out_of_place)),
                columns(in_place.as_ref()),
                row.setting,
            ))?;
        }
        self.lines.push(ReportRow { bytes, count, out_of_place, setting: row.setting, in_place });
        Ok(())
    }

    pub(super) fn finish(self, wrong: u64) -> anyhow::Result<()> {
        let Self { arguments, facts, lines } = self;
        if arguments.json {
            return print_json(&json!({
                "collective": arguments.collective,
                "datatype": arguments.datatype,
                "backend": facts.shape.backend,
                "nodes": facts.shape.nodes,
                "ranks": facts.shape.ranks,
                "transport": facts.transport,
                "profileDigest": facts.profile,
                "fresh": arguments.fresh,
                "sharedBuffers": arguments.shared_buffers,
                "rows": lines,
            }));
        }
        let all: Vec<_> = lines
            .iter()
            .flat_map(|line| [Some(&line.out_of_place), line.in_place.as_ref()])
            .flatten()
            .collect();
        let mean = all.iter().map(|figures| figures.busbw).sum::<f64>() / all.len() as f64;
        let verdict = if wrong == 0 { "OK" } else { "FAILED" };
        print(format_args!(
            "# Out of bounds values : {wrong} {verdict}\n# Avg bus bandwidth    : {mean:.4}\n#"
        ))
    }
}

fn columns(figures: Option<&RowFigures>) -> String {
    let Some(RowFigures { time_us, algbw, busbw, wrong }) = figures else {
        return format!("  {0:>7}  {0:>6}  {0:>6}  {0:>6}", "N/A");
    };
    let decimals = [100.0, 10_000.0].into_iter().filter(|limit| time_us < limit).count();
    format!("  {time_us:>7.decimals$}  {algbw:>6.2}  {busbw:>6.2}  {wrong:>6}")
}

fn type_name(datatype: DataType) -> &'static str {
    match datatype {
        DataType::F16 => "half",
        DataType::Bf16 => "bfloat16",
        DataType::F32 => "float",
        DataType::F64 => "double",
        DataType::I8 => "int8",
        DataType::U8 => "uint8",
        DataType::I32 => "int32",
        DataType::U32 => "uint32",
        DataType::I64 => "int64",
        DataType::U64 => "uint64",
    }
}

fn op_name(op: ReduceOp) -> &'static str {
    match op {
        ReduceOp::Sum => "sum",
        ReduceOp::Product => "prod",
        ReduceOp::Min => "min",
        ReduceOp::Max => "max",
        ReduceOp::Average => "avg",
    }
}

//! `ringtune export-cluster` and `ringtune import-cluster`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ringtune_core::Invalid;
use ringtune_core::text::decoder;
use ringtune_tuner::{ExportReader, TransferredCluster};
use tokio::sync::mpsc;

use super::text;
use crate::source::{self, TunerOrStorage};
use crate::{console, inspect};

const PIECE_BYTES: u64 = 256 << 10;

#[derive(clap::Args)]
#[command(after_help = format!("The file holds sweeps' variables and pins' secrets, so only you can read it.\n{}", text::NEEDS_TOKEN))]
pub struct ExportArguments {
    /// The cluster's name
    #[arg(value_parser = source::name)]
    cluster: String,
    /// The file to write; - for standard output
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    place: TunerOrStorage,
    /// Print how much was exported as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = format!("It stores all of the cluster or nothing, and replaces none that exists.\n{}", text::NEEDS_TOKEN))]
pub struct ImportArguments {
    /// What export-cluster wrote; - for standard input
    file: PathBuf,
    /// Import even if a deleted cluster of its name had other revisions under the same numbers
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    place: TunerOrStorage,
    /// Print how much was imported as JSON
    #[arg(long)]
    json: bool,
}

pub fn export(ExportArguments { cluster, out, place, json }: ExportArguments) -> anyhow::Result<()> {
    let failed = || format!("cannot write {}", out.display());
    let exported = if out == Path::new("-") {
        if json {
            return Err(Invalid::new(
                "--json",
                "cannot share standard output with the export; name a file in --out",
            )
            .into());
        }
        copy(&place, &cluster, &mut |piece| console::check_written(io::stdout().write_all(piece)))?
    } else if out.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        // A pipe, a device or a link must not be replaced.
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&out)
            .with_context(failed)?;
        copy(&place, &cluster, &mut |piece| file.write_all(piece).with_context(failed))?
    } else {
        // An earlier back-up stays until this one is whole and on the disk.
        let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder).with_context(failed)?;
        let exported = copy(&place, &cluster, &mut |piece| file.write_all(piece).with_context(failed))?;
        file.as_file().sync_all().with_context(failed)?;
        file.persist(&out).with_context(failed)?;
        exported
    };
    if json {
        return console::print_json(&exported);
    }
    console::note(format_args!("Exported cluster {cluster}: {}.", exported.counts));
    Ok(())
}

/// Checks the export as it passes, since a tuner can fail in the middle of one.
fn copy(
    place: &TunerOrStorage,
    cluster: &str,
    write: &mut dyn FnMut(&[u8]) -> anyhow::Result<()>,
) -> anyhow::Result<TransferredCluster> {
    let mut reader = ExportReader::default();
    let mut pass = |piece: &[u8]| {
        reader.check(piece).map_err(anyhow::Error::msg)?;
        write(piece)
    };
    if let Some(tuner) = place.tuner_with_token()? {
        let mut answer = tuner.export_cluster(cluster)?;
        while let Some(piece) = next_piece(&mut answer).context("the tuner's export broke off")? {
            pass(&piece)?;
        }
    } else {
        place.with_service(async |service| {
            let (sender, mut pieces) = mpsc::channel::<Vec<u8>>(2);
            let writing = async move {
                while let Some(piece) = pieces.recv().await {
                    pass(&piece)?;
                }
                anyhow::Ok(())
            };
            let (exported, written) = tokio::join!(service.export_cluster(cluster, sender), writing);
            exported.map(|()| written)
        })??;
    }
    reader.finish().map_err(anyhow::Error::msg)
}

fn next_piece(input: &mut dyn Read) -> io::Result<Option<Vec<u8>>> {
    let mut piece = Vec::new();
    input.take(PIECE_BYTES).read_to_end(&mut piece)?;
    Ok(Some(piece).filter(|piece| !piece.is_empty()))
}

pub fn import(ImportArguments { file, force, place, json }: ImportArguments) -> anyhow::Result<()> {
    if file == Path::new("-") && io::stdin().is_terminal() {
        return Err(Invalid::new("FILE", "is -, but nothing is piped in").into());
    }
    let imported = inspect::read(&file, |input| {
        // A wrong file is refused before a database is made for it.
        let (mut input, unreadable) = (decoder(input), |error| Invalid::new("", error));
        let first = next_piece(&mut input).map_err(unreadable)?.unwrap_or_default();
        ExportReader::check_start(&first)?;
        match store(&place, &mut first.chain(input), force) {
            Err(error) => match error.downcast_ref() {
                Some(ringtune_tuner::Error::Invalid(invalid)) => Err(invalid.clone()),
                _ => Ok(Err(error)),
            },
            stored => Ok(stored),
        }
    })??;
    if json {
        return console::print_json(&imported);
    }
    console::print(format_args!(
        "Imported cluster {} into {}: {}.",
        imported.cluster,
        place.describe()?,
        imported.counts
    ))
}

fn store(place: &TunerOrStorage, input: &mut dyn Read, force: bool) -> anyhow::Result<TransferredCluster> {
    if let Some(tuner) = place.tuner_with_token()? {
        return Ok(tuner.import_cluster(input, force)?);
    }
    let imported = place.with_new_or_used_service(async |service| {
        let (sender, pieces) = mpsc::channel(2);
        let reading = async move {
            while let Some(piece) = next_piece(input)?
                && sender.send(piece).await.is_ok()
            {}
            io::Result::Ok(())
        };
        let (imported, read) = tokio::join!(service.import_cluster(pieces, force), reading);
        read.map_err(|error| Invalid::new("", error))?;
        imported
    })?;
    Ok(imported)
}

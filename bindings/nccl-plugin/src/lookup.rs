//! Finds the plugin that NCCL would have loaded, had ringtune's not been named in its place.

use ringtune_core::{NcclVersion, conf_values, names_ringtune};

use crate::nccl::{HostLibrary, SharedLibrary, variable};

/// From this release on, NCCL loads a network plugin's profiler beside the one that is named.
const FIRST_WITH_TWO_PROFILERS: NcclVersion = NcclVersion(2, 32, 0);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PluginKind {
    Tuner,
    Profiler,
}

/// Looks where NCCL would have looked.
pub(crate) fn displaced(nccl: HostLibrary, kind: PluginKind) -> Option<SharedLibrary> {
    let (word, saved, own) = match kind {
        PluginKind::Tuner => ("tuner", "RINGTUNE_NEXT_TUNER", "NCCL_TUNER_PLUGIN"),
        PluginKind::Profiler => ("profiler", "RINGTUNE_NEXT_PROFILER", "NCCL_PROFILER_PLUGIN"),
    };
    // In a labelled pod, `exec` and Python displace ringtune itself, and the pod's file has what that displaced.
    let named = variable(saved).filter(|name| !names_ringtune(name));
    let named = named.or_else(|| [saved, own].into_iter().find_map(named_in_conf_files));
    if named.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("none")) {
        return None;
    }
    let is_another = |library: &SharedLibrary| library.symbol(c"ringtuneSteer").is_none();
    let own_library = open_plugin(&format!("libnccl-{word}"), named.as_deref(), 0);
    if let (None, Some(name)) = (&own_library, &named) {
        nccl.info(format_args!("the chained {word} {name:?} cannot be loaded"));
    }
    own_library.filter(is_another).or_else(|| {
        let is_loaded_by_nccl =
            kind == PluginKind::Profiler && nccl.version() >= Some(FIRST_WITH_TWO_PROFILERS);
        network_plugin().filter(|_| !is_loaded_by_nccl)
    })
}

/// A network plugin can hold the other kinds. NCCL has loaded the one that it uses by now.
fn network_plugin() -> Option<SharedLibrary> {
    let loaded = |name: Option<&str>| open_plugin("libnccl-net", name, libc::RTLD_NOLOAD);
    match variable("NCCL_NET_PLUGIN") {
        Some(names) => names.split(',').rev().find_map(|name| loaded(Some(name))),
        None => loaded(None),
    }
}

fn open_plugin(prefix: &str, name: Option<&str>, flags: libc::c_int) -> Option<SharedLibrary> {
    match name.filter(|name| !name.is_empty()) {
        None => SharedLibrary::open(&format!("{prefix}.so"), flags),
        Some(name) if name.contains('/') => SharedLibrary::open(name, flags),
        Some(name) => SharedLibrary::open(name, flags)
            .or_else(|| SharedLibrary::open(&format!("{prefix}-{name}.so"), flags)),
    }
}

/// The environment hides what NCCL's configuration files say. The first mention of another plugin counts.
fn named_in_conf_files(name: &str) -> Option<String> {
    let own = variable("NCCL_CONF_FILE").or_else(|| Some(format!("{}/.nccl.conf", variable("HOME")?)));
    own.into_iter().chain(["/etc/nccl.conf".into()]).find_map(|path| {
        let text = String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned();
        conf_values(&text, name).find(|value| !names_ringtune(value)).map(String::from)
    })
}

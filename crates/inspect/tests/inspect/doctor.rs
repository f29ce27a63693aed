//! NCCL's logs. Each fault is one change to a healthy log.

use ringtune_inspect::{Diagnosis, Doctor};
use ringtune_testkit::assert_says;

use crate::{HEALTHY_LOG, as_saved};

const TUNER: &str = "TUNER/Plugin: Using tuner plugin vendor";
const SHM_FULL: &str = "Error while creating shared memory segment /dev/shm/nccl-a1b2c3 (size 9637888), error: No space left on device (28)";

fn diagnose(log: impl AsRef<[u8]>) -> Diagnosis {
    let mut doctor = Doctor::default();
    doctor.read("job.log", log.as_ref()).unwrap();
    doctor.finish()
}

fn codes(diagnosis: &Diagnosis) -> Vec<&str> {
    diagnosis.findings.iter().map(|finding| finding.code.name()).collect()
}

fn with(messages: &[&str]) -> String {
    messages
        .iter()
        .fold(HEALTHY_LOG.into(), |log, message| format!("{log}alder:71:90 [0] NCCL INFO {message}\n"))
}

fn on_sockets() -> String {
    HEALTHY_LOG.replace("network IB", "network Socket").replace("NET/IB/0/GDRDMA", "NET/Socket/0")
}

#[test]
fn a_healthy_log_shows_what_was_used_and_has_no_finding() {
    let diagnosis = diagnose(HEALTHY_LOG);
    let used = [
        "2.27.5",
        "4 ranks, 2 nodes",
        "NET/IB/GDRDMA x2, P2P x2",
        "Channels    8",
        "AllReduce 1Ki to 1Ki: Tree/LL",
    ];
    assert_says(&diagnosis, &used);
    assert_eq!(diagnosis.findings, []);
    for saved in as_saved(HEALTHY_LOG) {
        assert_eq!(diagnose(&saved), diagnosis, "{}", String::from_utf8_lossy(&saved));
    }
}

#[test]
fn each_fault_gives_its_one_finding_with_evidence_and_a_remedy() {
    let cases = [
        (on_sockets(), "socket-fallback", "via NET/Socket/0", "ibv_devinfo"),
        (
            with(&["NET/OFI Selected Provider is tcp;ofi_rxm"]),
            "socket-fallback",
            "Provider is tcp",
            "FI_PROVIDER",
        ),
        (HEALTHY_LOG.replace("/GDRDMA", ""), "gdr-off", "via NET/IB/0", "nvidia-peermem"),
        (HEALTHY_LOG.replace("P2P/CUMEM", "SHM/direct/direct"), "p2p-off", "via SHM", "topo -p2p"),
        (with(&["NCCL_P2P_DISABLE set by environment to 1."]), "p2p-off", "NCCL_P2P_DISABLE", "Unset"),
        (format!("{HEALTHY_LOG}{SHM_FULL}"), "shm-too-small", "/dev/shm/nccl-", "emptyDir"),
        (
            HEALTHY_LOG.replace("eth0:10.0.0.2", "lo:127.0.0.1"),
            "wrong-interface",
            "lo:127.0.0.1",
            "^docker0,lo",
        ),
        (
            HEALTHY_LOG.replace("eth0:10.0.0.2", "docker0:172.17.0.1"),
            "wrong-interface",
            "docker0",
            "^docker0,lo",
        ),
        (HEALTHY_LOG.replacen("2.27.5", "2.21.5", 1), "version-mismatch", "2.27.5", "same image"),
        (
            with(&["NCCL_TUNER_PLUGIN set by environment to /opt/lib.so"]),
            "tuner-not-loaded",
            "internal tuner",
            "ldd",
        ),
        (with(&[TUNER, "NCCL_ALGO set by environment to Ring"]), "env-override", "NCCL_ALGO", "Unset"),
        (with(&["NCCL_PROTO set by environment to LL128"]), "unsafe-protocol", "LL128", "Unset"),
        (with(&["NCCL_PROTO set by environment to ^LL"]), "unsafe-protocol", "^LL", "exclusion"),
    ];
    for (log, code, evidence, advice) in cases {
        let diagnosis = diagnose(&log);
        assert_eq!(codes(&diagnosis), [code], "{evidence}");
        let finding = &diagnosis.findings[0];
        assert_says(&finding.evidence, &[evidence]);
        assert_eq!(log.lines().nth(finding.line.unwrap() as usize - 1), Some(&*finding.evidence));
        assert_says(&finding.advice, &[advice]);
    }
}

#[test]
fn what_only_looks_like_a_fault_gives_no_finding() {
    let one_node = "alder:71:71 [0] NCCL INFO Bootstrap: Using lo:127.0.0.1<0>
alder:71:90 [0] NCCL INFO NET/IB : No device found.
alder:71:90 [0] NCCL INFO NET/Socket : Using [0]lo:127.0.0.1<0>
alder:71:90 [0] NCCL INFO Using network Socket
step 1alder:71:90 [0] NCCL INFO comm 0x55d0 rank 0 nranks 2 cudaDev 0 - Init COMPLETE
alder:71:99 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM";
    let logs = [
        one_node.into(),
        with(&["Channel 01/0 : 3[1] -> 0[0] [receive] via NET/IB/0step 2 loss 2.2"]),
        with(&["Channel 01/0 : 0[0] -> 1[1] via SHM/direct/direct"]),
        with(&["NCCL_ALGO set by environment to Ring", "NCCL_PROTO set by environment to ^LL128"]),
        with(&["NCCL_TUNER_PLUGIN set by environment to /opt/lib.so", TUNER]),
        with(&[TUNER, "NET/OFI Setting NCCL_PROTO to \"simple\"", "NCCL_PROTO set by environment to simple"]),
    ];
    for log in logs {
        assert_eq!(diagnose(&log).findings, [], "{log}");
    }
}

#[test]
fn the_cause_of_a_failure_comes_first_from_whichever_file_has_it() {
    let failing = format!(
        "birch:84:95 [0] misc/shmutils.cc:87 NCCL WARN {SHM_FULL}
birch:84:95 [0] misc/socket.cc:49 NCCL WARN socketProgress: Connection closed by remote peer alder<4711>"
    );
    let mut doctor = Doctor::default();
    doctor.read("0.log", on_sockets().as_bytes()).unwrap();
    doctor.read("1.log", failing.as_bytes()).unwrap();
    let diagnosis = doctor.finish();
    assert_eq!(codes(&diagnosis), ["shm-too-small", "socket-fallback"]);
    assert_says(
        diagnosis,
        &["1. Error shm-too-small", "1.log:1: ", "2. Warning socket-fallback", "0.log:16: "],
    );
}

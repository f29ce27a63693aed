//! The binding against NVIDIA's own header and library, as far as they go without a GPU.

mod wheel_suite {
    use ringtune_core::{DataType, NcclVersion, ReduceOp};
    use ringtune_testkit::{NEWEST_NCCL, assert_says, compile_c, nccl_library, wheel};

    use crate::nccl::library::{self, ID_BYTES, IN_PROGRESS, Nccl, SUCCESS, op_number, type_number};

    const SIGNATURES: [(&str, &str); 16] = [
        ("ncclGetVersion", "ncclResult_t(int *)"),
        ("ncclGetErrorString", "const char *(ncclResult_t)"),
        ("ncclGetLastError", "const char *(ncclComm_t)"),
        ("ncclGetUniqueId", "ncclResult_t(ncclUniqueId *)"),
        ("ncclCommInitRank", "ncclResult_t(ncclComm_t *, int, ncclUniqueId, int)"),
        ("ncclCommGetAsyncError", "ncclResult_t(ncclComm_t, ncclResult_t *)"),
        ("ncclCommAbort", "ncclResult_t(ncclComm_t)"),
        ("ncclAllGather", "CALL(ncclDataType_t)"),
        ("ncclAllReduce", "CALL(ncclDataType_t, ncclRedOp_t)"),
        ("ncclReduceScatter", "CALL(ncclDataType_t, ncclRedOp_t)"),
        ("ncclBroadcast", "CALL(ncclDataType_t, int)"),
        ("ncclReduce", "CALL(ncclDataType_t, ncclRedOp_t, int)"),
        ("ncclSend", "ncclResult_t(const void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t)"),
        ("ncclRecv", "ncclResult_t(void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t)"),
        ("ncclGroupStart", "ncclResult_t(void)"),
        ("ncclGroupEnd", "ncclResult_t(void)"),
    ];

    #[test]
    #[ignore = "needs NVIDIA's NCCL wheel"]
    fn numbers_and_signatures_match_the_header() {
        let types = [
            "Float16", "Bfloat16", "Float32", "Float64", "Int8", "Uint8", "Int32", "Uint32", "Int64",
            "Uint64",
        ];
        let types = types.into_iter().zip(DataType::ALL.iter().copied().map(type_number));
        let ops = ["Sum", "Prod", "Min", "Max", "Avg"]
            .into_iter()
            .zip(ReduceOp::ALL.iter().copied().map(op_number));
        // The last three are what the plugin returns.
        let statuses = [
            ("Success", SUCCESS),
            ("InProgress", IN_PROGRESS),
            ("InternalError", 3),
            ("InvalidArgument", 4),
            ("InvalidUsage", 5),
        ];
        let mut facts: Vec<_> = types
            .chain(ops)
            .chain(statuses)
            .map(|(name, number)| format!("nccl{name} == {number}"))
            .collect();
        facts.extend(
            SIGNATURES
                .map(|(name, kind)| format!("__builtin_types_compatible_p(__typeof__({name}), {kind})")),
        );
        facts.push(format!("sizeof(ncclUniqueId) == {ID_BYTES} && _Alignof(ncclUniqueId) == 1"));
        facts.push(
            "sizeof(ncclResult_t) == 4 && sizeof(ncclDataType_t) == 4 && sizeof(ncclRedOp_t) == 4".into(),
        );
        facts.push("NCCL_VERSION(2, 27, 5) == 22705".into());
        assert_eq!(NcclVersion::from_code(22_705), NcclVersion(2, 27, 5));

        let directory = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| std::fs::write(directory.path().join(name), text).unwrap();
        write(
            "cuda_runtime.h",
            "#include <stddef.h>\ntypedef struct Stream *cudaStream_t;\ntypedef struct Event *cudaEvent_t;\n",
        );
        write("cuda_fp16.h", "");
        let mut source = "#include <nccl.h>\n".to_owned()
            + "#define CALL(...) ncclResult_t(const void *, void *, size_t, __VA_ARGS__, ncclComm_t, cudaStream_t)\n";
        source.extend(facts.iter().map(|fact| format!("_Static_assert({fact}, \"\");\n")));
        write("facts.c", &source);
        let includes = [directory.path(), &wheel(&format!("nccl-{NEWEST_NCCL}")).join("nvidia/nccl/include")]
            .map(|path| format!("-I{}", path.display()));
        compile_c(
            directory.path().join("facts.c"),
            &directory.path().join("facts.o"),
            &["-c", &includes[0], &includes[1]],
        );
    }

    #[test]
    #[ignore = "needs NVIDIA's NCCL wheel"]
    fn the_library_binds_explains_its_errors_and_has_no_newer_tuner_interface() {
        let path = nccl_library(NEWEST_NCCL);
        let nccl = Nccl::bind(library::load(&path).unwrap()).unwrap();
        assert_says(nccl.check("a test", 4).unwrap_err(), &["NCCL failed in a test: invalid argument"]);

        let bytes = std::fs::read(path).unwrap();
        assert!(
            !bytes[..16 << 20].split(|byte| *byte == 0).any(|text| text == b"ncclTunerPlugin_v8"),
            "NCCL has a newer interface"
        );
    }
}

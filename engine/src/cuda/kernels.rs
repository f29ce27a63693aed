//! The kernels, and programs in the form that they walk.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::result as cuda;
use cudarc::driver::sys::{self, CUdevice_attribute::*, CUfunction, CUmodule, CUstream};
use ringtune_core::Protocol;
use ringtune_schedule::{Buffer, BuiltinProgram, Partition, Source, Span};

use super::abi::{self, DeviceWork, LaunchArguments, NOBODY};
use super::driver::{DeviceMemory, DriverResult, Owned, PrimaryContext};
use crate::{Error, ErrorKind};

/// Generated from `kernels/`. The driver compiles it for the GPU at hand, and caches the result.
const PTX: &str = concat!(include_str!("../../kernels/collective.ptx"), "\0");

#[derive(Clone, Copy)]
struct Function(CUfunction);

// SAFETY: a function belongs to a context, and to no thread.
unsafe impl Send for Function {}

pub(super) struct KernelModule {
    _module: Owned<CUmodule>,
    function: Function,
    /// As many as the kernel was compiled for.
    threads: u32,
    /// How many blocks the GPU can run at once. With more, ranks could wait for blocks that never start.
    pub(super) resident_blocks: u32,
    /// Where message numbers wrap.
    pub(super) counter_mask: u32,
}

impl KernelModule {
    pub(super) fn load(context: &Arc<PrimaryContext>) -> Result<Self, Error> {
        let major = context.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        if major < 8 {
            let message =
                format!("this GPU has compute capability {major}.x; the engine needs 8.0 (Ampere) or later");
            return Err(Error::new(ErrorKind::Device, message));
        }
        const ACTION: &str = "load the kernels, which need a driver for CUDA 12 or later";
        // SAFETY: the text ends in a NUL, each call writes the one value that it is given a place for, and
        // the functions are used only while the module is loaded.
        unsafe {
            let module = Owned::new(
                context,
                cuda::module::load_data(PTX.as_ptr().cast()).doing(ACTION)?,
                sys::cuModuleUnload,
            );
            let function =
                cuda::module::get_function(module.raw, c"ringtune_collective".into()).doing(ACTION)?;
            let (mut threads, mut blocks_per_sm) = (0, 0);
            sys::cuFuncGetAttribute(
                &mut threads,
                sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                function,
            )
            .doing(ACTION)?;
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks_per_sm, function, threads, 0)
                .doing(ACTION)?;
            let (mut address, mut mask) = (0, [0]);
            sys::cuModuleGetGlobal_v2(
                &mut address,
                null_mut(),
                module.raw,
                c"ringtune_counter_mask".as_ptr(),
            )
            .doing(ACTION)?;
            cuda::memcpy_dtoh_sync(&mut mask, address).doing(ACTION)?;
            Ok(Self {
                _module: module,
                function: Function(function),
                threads: threads as u32,
                resident_blocks: blocks_per_sm as u32
                    * context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
                counter_mask: mask[0],
            })
        }
    }

    /// # Safety
    /// All that `launch` points to must stay valid until the kernel has ended.
    pub(super) unsafe fn launch(&self, mut launch: LaunchArguments, stream: CUstream) -> Result<(), Error> {
        let Function(function) = self.function;
        let blocks = launch.blocks();
        let arguments = &mut [(&raw mut launch).cast::<c_void>()];
        // SAFETY: the kernel takes one `LaunchArguments`, which the driver copies. The caller vouches for the rest.
        unsafe { cuda::launch_kernel(function, (blocks, 1, 1), (self.threads, 1, 1), 0, stream, arguments) }
            .doing("launch a kernel")
    }
}

/// A program on the GPU: the part of a launch that is the same for every call.
pub(super) struct DeviceProgram(DeviceWork);

/// GPU memory for programs. It grows in large blocks, since an allocation can wait for running kernels.
pub(super) struct ProgramArena {
    blocks: Vec<DeviceMemory>,
    /// What is left of the last block.
    free: Range<usize>,
}

const ARENA_BYTES: usize = 2 << 20;

fn number_of(buffer: Buffer) -> u32 {
    match buffer {
        Buffer::Input => 1,
        Buffer::Output => 2,
        Buffer::Scratch => 3,
    }
}

fn encode(step: &ringtune_schedule::Step) -> abi::DeviceStep {
    let place = |span: Option<Span>| span.map_or([0; 2], |span| [number_of(span.buffer), span.first]);
    let source = if let Source::Local(span) = step.source { Some(span) } else { None };
    let measured = step.spans().next().expect("the verifier requires a span in every step");
    abi::DeviceStep {
        from: step.sender().unwrap_or(NOBODY),
        to: step.send.unwrap_or(NOBODY),
        lag: step.lag,
        pieces: measured.count,
        completes: step.completes.into(),
        measured_block: measured.first,
        places: [source, step.operand, step.store].map(place),
    }
}

impl ProgramArena {
    pub(super) fn new(context: &Arc<PrimaryContext>) -> Result<Self, Error> {
        Ok(Self { blocks: vec![DeviceMemory::allocate(context, ARENA_BYTES)?], free: 0..ARENA_BYTES })
    }

    /// Copies a program's steps to the GPU, and after them its shares.
    ///
    /// # Safety
    /// The stream must be of the context, which must be current.
    pub(super) unsafe fn upload(
        &mut self,
        program: &BuiltinProgram,
        stream: CUstream,
    ) -> Result<DeviceProgram, Error> {
        let (steps, shares): (Vec<_>, _) = (program.steps.iter().map(encode).collect(), program.shares());
        let bytes = size_of_val(&steps[..]) + size_of_val(shares);
        if bytes > self.free.len() {
            self.blocks.push(DeviceMemory::allocate(&self.blocks[0].context, bytes.max(ARENA_BYTES))?);
            self.free = 0..bytes.max(ARENA_BYTES);
        }
        let (memory, start) = (self.blocks.last().expect("there is a block"), self.free.start);
        let shares_offset = start + size_of_val(&steps[..]);
        self.free.start += bytes;
        // SAFETY: both fit, and the caller vouches for the stream.
        unsafe {
            memory.write(start, &steps, stream).and_then(|()| memory.write(shares_offset, shares, stream))
        }?;
        let is_reordered = |buffer: &Buffer| !shares.is_empty() && program.pattern.has_shares(*buffer);
        Ok(DeviceProgram(DeviceWork {
            steps: memory.raw + start as u64,
            step_count: steps.len() as u32,
            last_lag: steps.last().map_or(0, |step| step.lag),
            first_lane: abi::first_lane(program.pattern.collective) as u32,
            scratch_blocks: program.scratch_blocks(),
            shared_buffers: [Buffer::Input, Buffer::Output]
                .into_iter()
                .filter(is_reordered)
                .map(|one| 1 << number_of(one))
                .sum(),
            shares: memory.raw + shares_offset as u64,
            ..DeviceWork::default()
        }))
    }
}

impl DeviceProgram {
    /// The work of one call, but for its buffers and header.
    pub(super) fn work(&self, partition: &Partition) -> DeviceWork {
        DeviceWork {
            bytes: partition.bytes as u64,
            block_bytes: partition.block_bytes as u64,
            rounds: partition.rounds as u64,
            slice_bytes: partition.slice_bytes as u32,
            channels: partition.setting.channels,
            is_ll: (partition.setting.protocol == Protocol::LL).into(),
            ..self.0
        }
    }
}

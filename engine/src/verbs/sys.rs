//! The part of libibverbs' binary interface that the engine uses. It is loaded at run time, and building needs no header.
//!
//! A structure that the library allocates is declared only as far as its last field that is read.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::io;
use std::ptr::NonNull;
use std::sync::LazyLock;

use bytemuck::Zeroable;

pub(super) const ACCESS_LOCAL_WRITE: c_uint = 1;
pub(super) const ACCESS_REMOTE_WRITE: c_uint = 1 << 1;
pub(super) const ACCESS_REMOTE_READ: c_uint = 1 << 2;
/// An adapter that lacks it ignores it.
pub(super) const ACCESS_RELAXED_ORDERING: c_uint = 1 << 20;

pub(super) const PORT_ACTIVE: c_uint = 4;
pub(super) const PORT_NEEDS_GLOBAL_ROUTE: u8 = 1;

pub(super) const RELIABLE_CONNECTION: c_uint = 2;
pub(super) const STATE_INIT: c_uint = 1;
pub(super) const STATE_READY_TO_RECEIVE: c_uint = 2;
pub(super) const STATE_READY_TO_SEND: c_uint = 3;
/// The state, the access flags, the partition key and the port.
pub(super) const MASK_INIT: c_int = 1 | 1 << 3 | 1 << 4 | 1 << 5;
/// The state, the address, the MTU, the first packet's number, the wait for a receiver, the reads and the peer's number.
pub(super) const MASK_READY_TO_RECEIVE: c_int = 1 | 1 << 7 | 1 << 8 | 1 << 12 | 1 << 15 | 1 << 17 | 1 << 20;
/// The state, the timeout, both counts of retries, the reads and the first packet's number.
pub(super) const MASK_READY_TO_SEND: c_int = 1 | 1 << 9 | 1 << 10 | 1 << 11 | 1 << 13 | 1 << 16;

pub(super) const WRITE_WITH_IMMEDIATE: c_uint = 1;
pub(super) const READ: c_uint = 4;
pub(super) const SEND_SIGNALED: c_uint = 1 << 1;
pub(super) const SEND_INLINE: c_uint = 1 << 3;

const FORK_NEEDS_NOTHING: c_int = 2;

/// `ibv_device`
#[repr(C)]
pub(super) struct Device {
    _operations: [usize; 2],
    _kinds: [c_int; 2],
    pub(super) name: [c_char; 64],
    /// Its file in `/dev/infiniband`.
    pub(super) file_name: [c_char; 64],
}

/// `ibv_context`. The calls on the data path are not exported, and are reached through it.
#[repr(C)]
pub(super) struct Context {
    _device: *mut Device,
    _before_polling: [usize; 11],
    pub(super) poll_cq: unsafe extern "C" fn(*mut c_void, c_int, *mut Completion) -> c_int,
    pub(super) req_notify_cq: unsafe extern "C" fn(*mut c_void, c_int) -> c_int,
    _before_posting: [usize; 12],
    pub(super) post_send: unsafe extern "C" fn(*mut Pair, *mut SendRequest, *mut *mut SendRequest) -> c_int,
    pub(super) post_recv:
        unsafe extern "C" fn(*mut Pair, *mut ReceiveRequest, *mut *mut ReceiveRequest) -> c_int,
}

/// `ibv_port_attr`
#[derive(Zeroable)]
#[repr(C)]
pub(super) struct PortAttributes {
    pub(super) state: c_uint,
    _max_mtu: c_uint,
    pub(super) active_mtu: c_uint,
    _limits: [u32; 5],
    _partition_keys: u16,
    pub(super) lid: u16,
    _link: [u8; 11],
    pub(super) flags: u8,
    _later_fields: [u32; 4],
}

/// `ibv_mr`
#[repr(C)]
pub(super) struct Registration {
    _place: [usize; 4],
    _handle: u32,
    pub(super) local_key: u32,
    pub(super) remote_key: u32,
}

/// `ibv_comp_channel`
#[repr(C)]
pub(super) struct EventChannel {
    _context: *mut Context,
    pub(super) fd: c_int,
}

/// `ibv_qp`
#[repr(C)]
pub(super) struct Pair {
    _owners: [usize; 6],
    _handle: u32,
    pub(super) number: u32,
}

/// `ibv_qp_cap`
#[derive(Zeroable)]
#[repr(C)]
pub(super) struct Capacity {
    pub(super) sends: u32,
    pub(super) receives: u32,
    pub(super) send_segments: u32,
    pub(super) receive_segments: u32,
    pub(super) inline_bytes: u32,
}

/// `ibv_qp_init_attr`
#[repr(C)]
pub(super) struct PairSetup {
    pub(super) context: usize,
    pub(super) send_queue: *mut c_void,
    pub(super) receive_queue: *mut c_void,
    pub(super) shared_receive_queue: usize,
    pub(super) capacity: Capacity,
    pub(super) kind: c_uint,
    pub(super) signals_all: c_int,
}

/// `ibv_ah_attr`
#[derive(Zeroable)]
#[repr(C, align(8))]
pub(super) struct AddressVector {
    pub(super) gid: [u8; 16],
    pub(super) flow_label: u32,
    pub(super) own_gid_index: u8,
    pub(super) hop_limit: u8,
    pub(super) traffic_class: u8,
    pub(super) _padding: u8,
    pub(super) lid: u16,
    pub(super) service_level: u8,
    pub(super) _path_and_rate: [u8; 2],
    pub(super) is_global: u8,
    pub(super) port: u8,
}

/// `ibv_qp_attr`
#[derive(Zeroable)]
#[repr(C)]
pub(super) struct PairAttributes {
    pub(super) state: c_uint,
    pub(super) _current_state: c_uint,
    pub(super) mtu: c_uint,
    pub(super) _migration_and_key: [u32; 2],
    pub(super) first_received_packet: u32,
    pub(super) first_sent_packet: u32,
    pub(super) peer_number: u32,
    pub(super) access: c_uint,
    pub(super) _capacity: Capacity,
    pub(super) address: AddressVector,
    pub(super) _other_address: AddressVector,
    pub(super) partition_key_index: u16,
    pub(super) _other_key_and_draining: [u8; 4],
    pub(super) own_reads: u8,
    pub(super) peer_reads: u8,
    pub(super) receiver_wait: u8,
    pub(super) port: u8,
    pub(super) ack_timeout: u8,
    pub(super) retries: u8,
    pub(super) receiver_retries: u8,
    pub(super) _other_path: [u8; 2],
    pub(super) _rate_limit: u32,
}

/// `ibv_sge`: a piece of registered memory.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub(crate) struct Segment {
    pub(crate) address: u64,
    pub(crate) length: u32,
    pub(crate) key: u32,
}

/// `ibv_send_wr`
#[repr(C)]
pub(super) struct SendRequest {
    pub(super) id: u64,
    pub(super) next: *mut SendRequest,
    pub(super) segments: *const Segment,
    pub(super) segment_count: c_int,
    pub(super) operation: c_uint,
    pub(super) flags: c_uint,
    pub(super) immediate: [u8; 4],
    pub(super) remote_address: u64,
    pub(super) remote_key: u32,
    pub(super) other_operations: [u64; 9],
}

/// `ibv_recv_wr`
#[repr(C)]
pub(super) struct ReceiveRequest {
    pub(super) id: u64,
    pub(super) next: *mut ReceiveRequest,
    pub(super) segments: *const Segment,
    pub(super) segment_count: c_int,
}

/// `ibv_wc`
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub(super) struct Completion {
    pub(super) id: u64,
    /// 0 for success.
    pub(super) status: c_uint,
    _operation: c_uint,
    pub(super) vendor_error: u32,
    _length: u32,
    pub(super) immediate: [u8; 4],
    _source: [u32; 5],
}

const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<SendRequest>() == 128 && size_of::<Completion>() == 48 && size_of::<PairSetup>() == 64);
    assert!(size_of::<PairAttributes>() == 144 && offset_of!(PairAttributes, ack_timeout) == 130);
    assert!(offset_of!(PortAttributes, lid) == 34 && offset_of!(PortAttributes, flags) == 47);
    assert!(offset_of!(Context, poll_cq) == 96 && offset_of!(Context, post_send) == 208);
};

/// Declares the library's functions, each under its own name. Older releases lack the optional ones.
macro_rules! library {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)+ @optional $($newer:ident($($newer_argument:ty),*) -> $newer_result:ty;)+) => {
        pub(super) struct Verbs {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
            $(pub(super) $newer: Option<unsafe extern "C" fn($($newer_argument),*) -> $newer_result>,)+
            _library: libloading::Library,
        }

        impl Verbs {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the library's initialisers only read its settings, and each type is that of `verbs.h`.
                unsafe {
                    let library = libloading::Library::new("libibverbs.so.1")?;
                    Ok(Self {
                        $($name: *library.get(stringify!($name))?,)+
                        $($newer: library.get(stringify!($newer)).ok().map(|symbol| *symbol),)+
                        _library: library,
                    })
                }
            }
        }
    };
}

library! {
    ibv_fork_init() -> c_int;
    ibv_get_device_list(*mut c_int) -> *mut *mut Device;
    ibv_free_device_list(*mut *mut Device);
    ibv_open_device(*mut Device) -> *mut Context;
    ibv_close_device(*mut Context) -> c_int;
    ibv_query_port(*mut Context, u8, *mut PortAttributes) -> c_int;
    ibv_alloc_pd(*mut Context) -> *mut c_void;
    ibv_dealloc_pd(*mut c_void) -> c_int;
    ibv_reg_mr_iova2(*mut c_void, *mut u8, usize, u64, c_uint) -> *mut Registration;
    ibv_dereg_mr(*mut Registration) -> c_int;
    ibv_create_comp_channel(*mut Context) -> *mut EventChannel;
    ibv_destroy_comp_channel(*mut EventChannel) -> c_int;
    ibv_create_cq(*mut Context, c_int, *mut c_void, *mut EventChannel, c_int) -> *mut c_void;
    ibv_destroy_cq(*mut c_void) -> c_int;
    ibv_get_cq_event(*mut EventChannel, *mut *mut c_void, *mut *mut c_void) -> c_int;
    ibv_ack_cq_events(*mut c_void, c_uint);
    ibv_create_qp(*mut c_void, *mut PairSetup) -> *mut Pair;
    ibv_modify_qp(*mut Pair, *mut PairAttributes, c_int) -> c_int;
    ibv_destroy_qp(*mut Pair) -> c_int;
    ibv_wc_status_str(c_uint) -> *const c_char;
    @optional
    ibv_reg_dmabuf_mr(*mut c_void, u64, usize, u64, c_int, c_uint) -> *mut Registration;
    ibv_is_fork_initialized() -> c_int;
}

impl Verbs {
    /// The library, or why it does not load.
    pub(super) fn get() -> Result<&'static Self, String> {
        static LOADED: LazyLock<Result<Verbs, String>> = LazyLock::new(|| {
            let verbs = Verbs::load().map_err(|error| {
                let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
                format!("libibverbs does not load ({cause}); install rdma-core 28 or later")
            })?;
            // Before Linux 5.12, a fork would take registered pages away from the parent.
            // SAFETY: neither call has arguments.
            unsafe {
                if verbs.ibv_is_fork_initialized.is_none_or(|ask| ask() != FORK_NEEDS_NOTHING) {
                    (verbs.ibv_fork_init)();
                }
            }
            Ok(verbs)
        });
        LOADED.as_ref().map_err(Clone::clone)
    }

    /// Shows the devices that the library has a driver for. They are valid only meanwhile.
    pub(super) fn with_devices<T>(&self, show: impl FnOnce(&[&Device]) -> T) -> T {
        let mut count = 0;
        // SAFETY: a list that is not null holds `count` devices, until it is freed.
        unsafe {
            let list = (self.ibv_get_device_list)(&mut count);
            if list.is_null() {
                return show(&[]);
            }
            let shown = show(std::slice::from_raw_parts(list.cast(), count as usize));
            (self.ibv_free_device_list)(list);
            shown
        }
    }
}

pub(super) fn text(name: &[c_char; 64]) -> String {
    CStr::from_bytes_until_nul(bytemuck::cast_slice(name)).unwrap_or_default().to_string_lossy().into_owned()
}

/// The result of a call that returns its error's number.
pub(super) fn checked(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.abs())) }
}

/// An object of the library, which is destroyed on drop. Its holder must drop it before what it was made from.
pub(super) struct VerbsObject<T> {
    pointer: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
}

// SAFETY: libibverbs lets any thread use its objects.
unsafe impl<T> Send for VerbsObject<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for VerbsObject<T> {}

impl<T> VerbsObject<T> {
    /// # Safety
    /// `created` must be what a call has just returned, and `destroy` that call's opposite.
    pub(super) unsafe fn new(
        created: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
    ) -> io::Result<Self> {
        NonNull::new(created).map(|pointer| Self { pointer, destroy }).ok_or_else(io::Error::last_os_error)
    }

    pub(super) fn raw(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for VerbsObject<T> {
    fn drop(&mut self) {
        // SAFETY: `new`'s caller gave the function that matches the object.
        unsafe { (self.destroy)(self.raw()) };
    }
}

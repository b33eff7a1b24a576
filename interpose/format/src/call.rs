//! The table of calls: each one's code on disk, name, layer and kind.

/// The library that a call belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Layer {
    Posix,
    Stdio,
    MpiIo,
    Hdf5,
    Pnetcdf,
    /// MPI calls that are not file calls.
    Mpi,
    /// The tracer's own work and summaries.
    Tracer,
}

/// What a call does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    Open,
    Close,
    Read,
    Write,
    Seek,
    Sync,
    /// Empties a stream's buffer into the kernel.
    Flush,
    Stat,
    Lock,
    Resize,
    /// Makes, renames or removes a name.
    Namespace,
    View,
    Communicate,
    Other,
}

const COLLECTIVE: u8 = 1;
const SPAN: u8 = 2;
const PSEUDO: u8 = 4;
const SYNCHRONIZING: u8 = 8;
const WAITING: u8 = 16;

macro_rules! calls {
    ($($code:literal $variant:ident $name:literal $layer:ident $op:ident [$($flag:ident)*],)*) => {
        /// A kind of call. Variants of one function (`pwrite64`, `_chk`, `_c`) share a kind.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Call {
            $(#[doc = $name] $variant = $code,)*
        }

        impl Call {
            pub const ALL: &[Call] = &[$(Call::$variant,)*];

            /// A code from a later release is `Unknown`.
            #[inline]
            pub const fn from_code(code: u64) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    _ => Self::Unknown,
                }
            }

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            #[inline(always)]
            pub const fn layer(self) -> Layer {
                match self { $(Self::$variant => Layer::$layer,)* }
            }

            #[inline(always)]
            pub const fn op(self) -> Op {
                match self { $(Self::$variant => Op::$op,)* }
            }

            #[inline(always)]
            const fn flags(self) -> u8 {
                match self { $(Self::$variant => 0 $(| $flag)*,)* }
            }
        }
    };
}

// Codes are part of the format: add rows, and never renumber one.
calls! {
    0 Unknown "unknown" Tracer Other [PSEUDO],
    1 Delivery "iotrace delivery" Tracer Other [PSEUDO],

    // What is left of the POSIX calls inside a kept collective once they are folded: the span from
    // the first to the last, their bytes, and in `aux` their busy ticks. The rows count them.
    2 FoldedReads "folded reads" Tracer Other [PSEUDO],
    3 FoldedWrites "folded writes" Tracer Other [PSEUDO],
    4 FoldedOthers "folded calls" Tracer Other [PSEUDO],

    // POSIX. The object is a file.
    8 Open "open" Posix Open [],
    9 Close "close" Posix Close [],
    10 Read "read" Posix Read [],
    11 Write "write" Posix Write [],
    12 Pread "pread" Posix Read [],
    13 Pwrite "pwrite" Posix Write [],
    14 Readv "readv" Posix Read [],
    15 Writev "writev" Posix Write [],
    16 Preadv "preadv" Posix Read [],
    17 Pwritev "pwritev" Posix Write [],
    18 AioRead "aio_read" Posix Read [SPAN],
    19 AioWrite "aio_write" Posix Write [SPAN],
    20 AioFsync "aio_fsync" Posix Sync [SPAN],
    21 CopyFrom "kernel copy (read)" Posix Read [],
    22 CopyTo "kernel copy (write)" Posix Write [],
    23 Lseek "lseek" Posix Seek [],
    24 Fsync "fsync" Posix Sync [],
    25 Fdatasync "fdatasync" Posix Sync [],
    26 SyncFileRange "sync_file_range" Posix Sync [],
    7 Msync "msync" Posix Sync [],
    27 Stat "stat" Posix Stat [],
    28 Fstat "fstat" Posix Stat [],
    29 RecordLock "fcntl lock" Posix Lock [],
    30 Flock "flock" Posix Lock [],
    31 Truncate "truncate" Posix Resize [],
    32 Fallocate "fallocate" Posix Resize [],
    33 Rename "rename" Posix Namespace [],
    34 Unlink "unlink" Posix Namespace [],
    35 Mkdir "mkdir" Posix Namespace [],
    36 Rmdir "rmdir" Posix Namespace [],
    37 Mmap "mmap" Posix Other [],
    38 Access "access" Posix Stat [],
    39 ListDirectory "directory listing" Posix Stat [],

    // What the hint `access=prefetch` had the kernel read.
    6 Prefetch "prefetch" Posix Other [],

    // The major page faults on a file, which readers take from a profile. No block has them.
    5 PageFaults "page faults" Posix Other [PSEUDO],

    // Streams. The object is a file.
    40 Fopen "fopen" Stdio Open [],
    41 Fclose "fclose" Stdio Close [],
    42 Fread "fread" Stdio Read [],
    43 Fwrite "fwrite" Stdio Write [],
    44 Fgets "fgets" Stdio Read [],
    45 Fputs "fputs" Stdio Write [],
    46 Fgetc "fgetc" Stdio Read [],
    47 Fputc "fputc" Stdio Write [],
    48 Fscanf "fscanf" Stdio Read [],
    49 Fprintf "fprintf" Stdio Write [],
    50 Getline "getline" Stdio Read [],
    51 Fseek "fseek" Stdio Seek [],
    52 Fflush "fflush" Stdio Flush [],

    // MPI-IO. The object is an MPI file, but a plain file for `MPI_File_delete`.
    56 MpiFileOpen "MPI_File_open" MpiIo Open [COLLECTIVE],
    57 MpiFileClose "MPI_File_close" MpiIo Close [COLLECTIVE],
    58 MpiFileSync "MPI_File_sync" MpiIo Sync [COLLECTIVE],
    59 MpiFileSetView "MPI_File_set_view" MpiIo View [COLLECTIVE],
    60 MpiFileSetSize "MPI_File_set_size" MpiIo Resize [COLLECTIVE],
    61 MpiFilePreallocate "MPI_File_preallocate" MpiIo Resize [COLLECTIVE],
    62 MpiFileSeek "MPI_File_seek" MpiIo Seek [],
    63 MpiFileSeekShared "MPI_File_seek_shared" MpiIo Seek [COLLECTIVE],
    64 MpiFileDelete "MPI_File_delete" MpiIo Namespace [],
    65 MpiFileRead "MPI_File_read" MpiIo Read [],
    66 MpiFileReadAt "MPI_File_read_at" MpiIo Read [],
    67 MpiFileReadShared "MPI_File_read_shared" MpiIo Read [],
    68 MpiFileReadAll "MPI_File_read_all" MpiIo Read [COLLECTIVE],
    69 MpiFileReadAtAll "MPI_File_read_at_all" MpiIo Read [COLLECTIVE],
    70 MpiFileReadOrdered "MPI_File_read_ordered" MpiIo Read [COLLECTIVE],
    71 MpiFileIread "MPI_File_iread" MpiIo Read [SPAN],
    72 MpiFileIreadAt "MPI_File_iread_at" MpiIo Read [SPAN],
    73 MpiFileIreadShared "MPI_File_iread_shared" MpiIo Read [SPAN],
    74 MpiFileIreadAll "MPI_File_iread_all" MpiIo Read [COLLECTIVE SPAN],
    75 MpiFileIreadAtAll "MPI_File_iread_at_all" MpiIo Read [COLLECTIVE SPAN],
    76 MpiFileReadAllBegin "MPI_File_read_all_begin" MpiIo Read [COLLECTIVE SPAN],
    77 MpiFileReadAtAllBegin "MPI_File_read_at_all_begin" MpiIo Read [COLLECTIVE SPAN],
    78 MpiFileReadOrderedBegin "MPI_File_read_ordered_begin" MpiIo Read [COLLECTIVE SPAN],
    79 MpiFileWrite "MPI_File_write" MpiIo Write [],
    80 MpiFileWriteAt "MPI_File_write_at" MpiIo Write [],
    81 MpiFileWriteShared "MPI_File_write_shared" MpiIo Write [],
    82 MpiFileWriteAll "MPI_File_write_all" MpiIo Write [COLLECTIVE],
    83 MpiFileWriteAtAll "MPI_File_write_at_all" MpiIo Write [COLLECTIVE],
    84 MpiFileWriteOrdered "MPI_File_write_ordered" MpiIo Write [COLLECTIVE],
    85 MpiFileIwrite "MPI_File_iwrite" MpiIo Write [SPAN],
    86 MpiFileIwriteAt "MPI_File_iwrite_at" MpiIo Write [SPAN],
    87 MpiFileIwriteShared "MPI_File_iwrite_shared" MpiIo Write [SPAN],
    88 MpiFileIwriteAll "MPI_File_iwrite_all" MpiIo Write [COLLECTIVE SPAN],
    89 MpiFileIwriteAtAll "MPI_File_iwrite_at_all" MpiIo Write [COLLECTIVE SPAN],
    90 MpiFileWriteAllBegin "MPI_File_write_all_begin" MpiIo Write [COLLECTIVE SPAN],
    91 MpiFileWriteAtAllBegin "MPI_File_write_at_all_begin" MpiIo Write [COLLECTIVE SPAN],
    92 MpiFileWriteOrderedBegin "MPI_File_write_ordered_begin" MpiIo Write [COLLECTIVE SPAN],

    // The time that a thread spends starting and finishing an MPI-IO span, with the span's `aux`.
    93 RequestStart "start of a nonblocking file call" MpiIo Other [PSEUDO],
    94 RequestWait "wait for a nonblocking file call" MpiIo Other [PSEUDO],
    95 CollectiveStart "start of a split or nonblocking collective" MpiIo Other [PSEUDO COLLECTIVE],
    96 CollectiveWait "wait for a split or nonblocking collective" MpiIo Other [PSEUDO COLLECTIVE],

    // Communication. The object is a communicator; a window stands for its group.
    100 MpiInit "MPI_Init" Mpi Other [],
    101 MpiFinalize "MPI_Finalize" Mpi Other [],
    102 MpiBarrier "MPI_Barrier" Mpi Communicate [COLLECTIVE SYNCHRONIZING],
    103 MpiWinFence "MPI_Win_fence" Mpi Communicate [COLLECTIVE],
    104 MpiBcast "MPI_Bcast" Mpi Communicate [COLLECTIVE],
    105 MpiReduce "MPI_Reduce" Mpi Communicate [COLLECTIVE],
    106 MpiAllreduce "MPI_Allreduce" Mpi Communicate [COLLECTIVE SYNCHRONIZING],
    107 MpiGather "MPI_Gather" Mpi Communicate [COLLECTIVE],
    108 MpiGatherv "MPI_Gatherv" Mpi Communicate [COLLECTIVE],
    109 MpiScatter "MPI_Scatter" Mpi Communicate [COLLECTIVE],
    110 MpiScatterv "MPI_Scatterv" Mpi Communicate [COLLECTIVE],
    111 MpiAllgather "MPI_Allgather" Mpi Communicate [COLLECTIVE SYNCHRONIZING],
    112 MpiAllgatherv "MPI_Allgatherv" Mpi Communicate [COLLECTIVE],
    113 MpiAlltoall "MPI_Alltoall" Mpi Communicate [COLLECTIVE SYNCHRONIZING],
    114 MpiAlltoallv "MPI_Alltoallv" Mpi Communicate [COLLECTIVE],
    115 MpiAlltoallw "MPI_Alltoallw" Mpi Communicate [COLLECTIVE],
    116 MpiReduceScatter "MPI_Reduce_scatter" Mpi Communicate [COLLECTIVE],
    117 MpiReduceScatterBlock "MPI_Reduce_scatter_block" Mpi Communicate [COLLECTIVE SYNCHRONIZING],
    118 MpiScan "MPI_Scan" Mpi Communicate [COLLECTIVE],
    119 MpiExscan "MPI_Exscan" Mpi Communicate [COLLECTIVE],

    // HDF5. The object is a dataset where the call has one, else a file. A dataset's read or write
    // has a `dataset::Mode` in `aux`.
    128 H5Fcreate "H5Fcreate" Hdf5 Open [],
    129 H5Fopen "H5Fopen" Hdf5 Open [],
    130 H5Fflush "H5Fflush" Hdf5 Sync [],
    131 H5Fclose "H5Fclose" Hdf5 Close [],
    132 H5Dcreate "H5Dcreate" Hdf5 Other [],
    133 H5Dopen "H5Dopen" Hdf5 Other [],
    134 H5Dread "H5Dread" Hdf5 Read [],
    135 H5Dwrite "H5Dwrite" Hdf5 Write [],
    136 H5DreadChunk "H5Dread_chunk" Hdf5 Read [],
    137 H5DwriteChunk "H5Dwrite_chunk" Hdf5 Write [],
    138 H5DsetExtent "H5Dset_extent" Hdf5 Resize [],
    139 H5Dflush "H5Dflush" Hdf5 Sync [],
    140 H5Dclose "H5Dclose" Hdf5 Other [],
    141 H5Acreate "H5Acreate" Hdf5 Other [],
    142 H5Aopen "H5Aopen" Hdf5 Other [],
    143 H5Aread "H5Aread" Hdf5 Read [],
    144 H5Awrite "H5Awrite" Hdf5 Write [],
    145 H5Aclose "H5Aclose" Hdf5 Other [],
    146 H5Gcreate "H5Gcreate" Hdf5 Other [],
    147 H5Gopen "H5Gopen" Hdf5 Other [],
    148 H5Gclose "H5Gclose" Hdf5 Other [],
    149 H5Oopen "H5Oopen" Hdf5 Other [],
    150 H5Oclose "H5Oclose" Hdf5 Other [],
    151 H5Lookup "HDF5 look-up" Hdf5 Stat [],

    // PnetCDF. The object is a variable for a read or write, else a file. A nonblocking call has
    // its bytes, and the wait has the time of the transfer.
    160 NcCreate "ncmpi_create" Pnetcdf Open [],
    161 NcOpen "ncmpi_open" Pnetcdf Open [],
    162 NcClose "ncmpi_close" Pnetcdf Close [],
    163 NcEnddef "ncmpi_enddef" Pnetcdf Other [],
    164 NcRedef "ncmpi_redef" Pnetcdf Other [],
    165 NcSync "ncmpi_sync" Pnetcdf Sync [],
    166 NcSwitchMode "ncmpi_begin/end_indep_data" Pnetcdf Other [],
    167 NcFill "ncmpi_fill_var_rec" Pnetcdf Other [],
    168 NcGet "ncmpi_get_var" Pnetcdf Read [],
    169 NcGetAll "ncmpi_get_var_all" Pnetcdf Read [],
    170 NcIget "ncmpi_iget_var" Pnetcdf Read [],
    171 NcPut "ncmpi_put_var" Pnetcdf Write [],
    172 NcPutAll "ncmpi_put_var_all" Pnetcdf Write [],
    173 NcIput "ncmpi_iput_var" Pnetcdf Write [],
    174 NcBput "ncmpi_bput_var" Pnetcdf Write [],
    175 NcWait "ncmpi_wait" Pnetcdf Other [],
    176 NcWaitAll "ncmpi_wait_all" Pnetcdf Other [],

    // One stay in a region, which is its object. It encloses nothing, and has in `bytes` the ticks
    // that the thread spent in outermost file calls meanwhile, so that folding keeps them.
    192 Region "region" Tracer Other [PSEUDO],

    // Messages, and other communication that is not matched across ranks. `aux` and `offset` have
    // the peers: see `event::pack_peers`. The object is the communicator if there is just one, and
    // `bytes` are those sent. A test or an `MPI_Iprobe` stands for a whole loop of them.
    200 MpiSend "MPI_Send" Mpi Communicate [WAITING],
    201 MpiRecv "MPI_Recv" Mpi Communicate [WAITING],
    202 MpiSendrecv "MPI_Sendrecv" Mpi Communicate [WAITING],
    203 MpiProbe "MPI_Probe" Mpi Communicate [WAITING],
    204 MpiWait "MPI_Wait" Mpi Communicate [WAITING],
    205 MpiWaitall "MPI_Waitall" Mpi Communicate [WAITING],
    206 MpiTest "MPI_Test" Mpi Communicate [WAITING],
    207 MpiIsend "MPI_Isend" Mpi Communicate [],
    208 MpiIrecv "MPI_Irecv" Mpi Communicate [],
    209 MpiWaitany "MPI_Waitany" Mpi Communicate [WAITING],
    210 MpiWaitsome "MPI_Waitsome" Mpi Communicate [WAITING],
    211 MpiIprobe "MPI_Iprobe" Mpi Communicate [WAITING],
    212 MpiStart "MPI_Start" Mpi Communicate [],
    213 MpiIcollective "start of a nonblocking collective" Mpi Communicate [],
    214 MpiNeighbor "neighbourhood collective" Mpi Communicate [WAITING],
    215 MpiIntercommunicator "collective between groups" Mpi Communicate [WAITING],
    216 MpiCommCreate "making a communicator" Mpi Communicate [WAITING],
    217 MpiWinCreate "making a window" Mpi Communicate [WAITING],
    218 MpiWinLock "MPI_Win_lock" Mpi Communicate [WAITING],
    219 MpiWinUnlock "MPI_Win_unlock" Mpi Communicate [WAITING],
    220 MpiWinFlush "MPI_Win_flush" Mpi Communicate [WAITING],
    221 MpiWinStart "MPI_Win_start" Mpi Communicate [WAITING],
    222 MpiWinComplete "MPI_Win_complete" Mpi Communicate [WAITING],
    223 MpiWinWait "MPI_Win_wait" Mpi Communicate [WAITING],

    // Many short calls of one of those kinds, which readers turn into a row: see `summed`.
    230 Summed "summed calls" Tracer Other [PSEUDO],

    // `aux` is the id of the process that ended, or 0 if it is not known.
    232 WaitChild "wait for a child process" Tracer Other [PSEUDO WAITING],

    // A start and an end of MPI that need not wait for all ranks, and so say nothing of clocks.
    233 MpiSessionInit "MPI_Session_init" Mpi Other [],
    234 MpiSessionFinalize "MPI_Session_finalize" Mpi Other [],

    // Calls that a Darshan log sums without telling them apart. No trace has them.
    240 SumPosixMetadata "POSIX metadata" Posix Other [],
    241 SumStdioMetadata "stdio metadata" Stdio Other [],
    242 SumMpiMetadata "MPI-IO metadata" MpiIo Other [],
    243 SumMpiRead "MPI-IO read" MpiIo Read [],
    244 SumMpiWrite "MPI-IO write" MpiIo Write [],
    245 SumHdf5Open "HDF5 open" Hdf5 Open [],
    246 SumHdf5Read "HDF5 read" Hdf5 Read [],
    247 SumHdf5Write "HDF5 write" Hdf5 Write [],
    248 SumHdf5Flush "HDF5 flush" Hdf5 Sync [],
    249 SumHdf5Metadata "HDF5 metadata" Hdf5 Other [],
    250 SumNcOpen "PnetCDF open" Pnetcdf Open [],
    251 SumNcRead "PnetCDF read" Pnetcdf Read [],
    252 SumNcWrite "PnetCDF write" Pnetcdf Write [],
    253 SumNcSync "PnetCDF sync" Pnetcdf Sync [],
    254 SumNcWait "PnetCDF wait" Pnetcdf Other [],
    255 SumNcMetadata "PnetCDF metadata" Pnetcdf Other [],
}

// The derive would need an attribute on one row of the table.
#[allow(clippy::derivable_impls)]
impl Default for Call {
    fn default() -> Self {
        Self::Unknown
    }
}

impl Call {
    #[inline]
    pub const fn code(self) -> u16 {
        self as u16
    }

    /// Every rank of the object's communicator makes this call, and `aux` matches them up.
    #[inline(always)]
    pub const fn is_collective(self) -> bool {
        self.flags() & COLLECTIVE != 0
    }

    /// The event runs from submission to completion, during which the thread was free.
    #[inline(always)]
    pub const fn is_span(self) -> bool {
        self.flags() & SPAN != 0
    }

    /// The event carries time or a summary, and is not to be counted as a call.
    #[inline(always)]
    pub const fn is_pseudo(self) -> bool {
        self.flags() & PSEUDO != 0
    }

    /// The call may last until another process acts, and is no collective that can be matched.
    #[inline(always)]
    pub const fn is_waiting(self) -> bool {
        self.flags() & WAITING != 0
    }

    /// Communication that is not matched across ranks. Its short calls are only summed.
    #[inline(always)]
    pub const fn is_message(self) -> bool {
        matches!(self.op(), Op::Communicate) && !self.is_collective()
    }

    /// No rank leaves before the last enters, given a barrier or an event with bytes.
    #[inline(always)]
    pub const fn is_synchronizing(self) -> bool {
        self.flags() & SYNCHRONIZING != 0
    }
}

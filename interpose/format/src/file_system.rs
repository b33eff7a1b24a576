//! Names file systems by the `f_type` of `statfs`.

const NAMES: &[(u32, &str)] = &[
    (0x0000_4d44, "vfat"),
    (0x0000_6969, "nfs"),
    (0x0000_9fa0, "proc"),
    // ext2 and ext3 have the same number, and are all but gone.
    (0x0000_ef53, "ext4"),
    (0x00c3_6400, "ceph"),
    (0x0102_1994, "tmpfs"),
    (0x0102_1997, "9p"),
    (0x0bd0_0bd0, "lustre"),
    (0x1803_1977, "wekafs"),
    (0x1983_0326, "beegfs"),
    (0x2003_0528, "orangefs"),
    (0x2fc1_2fc1, "zfs"),
    (0x4750_4653, "gpfs"),
    (0x5346_414f, "afs"),
    (0x5846_5342, "xfs"),
    (0x6265_6572, "sysfs"),
    (0x6573_5546, "fuse"),
    (0x7371_7368, "squashfs"),
    (0x794c_7630, "overlay"),
    (0x8584_58f6, "ramfs"),
    (0x9123_683e, "btrfs"),
    (0x9584_58f6, "hugetlbfs"),
    (0xaad7_aaea, "panfs"),
    (0xf2f5_2010, "f2fs"),
    (0xfe53_4d42, "smb2"),
    (0xff53_4d42, "cifs"),
];

/// Those that no other host can write to.
pub const LOCAL: [&str; 8] = ["btrfs", "ext4", "f2fs", "overlay", "ramfs", "tmpfs", "xfs", "zfs"];

fn known(magic: u64) -> Option<&'static str> {
    NAMES.iter().find(|&&(number, _)| number == magic as u32).map(|&(_, name)| name)
}

pub fn name(magic: u64) -> String {
    known(magic).map_or_else(|| format!("type {:#x}", magic as u32), str::to_owned)
}

pub fn is_local(magic: u64) -> bool {
    known(magic).is_some_and(|name| LOCAL.contains(&name))
}

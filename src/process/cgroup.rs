//! The memory that a container, a systemd unit or a batch job grants this process.

use std::path::Path;

/// In bytes. `None` without a limit, and huge where cgroup v1 has none.
pub(super) fn memory_limit() -> Option<u64> {
    lowest_limit(&std::fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

/// The limit of a group holds for all groups below it. In a container, only the mount's root may be visible.
fn lowest_limit(memberships: &str, mount: &Path) -> Option<u64> {
    let limits = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| std::fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse::<u64>().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_group_and_those_above_it_holds() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in
            [("job/memory.max", "2000\n"), ("job/step/memory.max", "max\n"), ("memory/memory.limit_in_bytes", "3000\n")]
        {
            std::fs::create_dir_all(mount.path().join(file).parent().unwrap()).unwrap();
            std::fs::write(mount.path().join(file), text).unwrap();
        }
        let limit = |memberships| lowest_limit(memberships, mount.path());
        assert_eq!(limit("0::/job/step\n"), Some(2000));
        assert_eq!(limit("5:cpu:/job\n4:memory:/docker/abc\n0::/\n"), Some(3000));
        assert_eq!(limit("0::/other\n"), None);
    }
}

//! Names for processes, by which another on the same machine can tell that they have ended.

/// Stands for this boot of the machine and this container's process numbers.
#[cfg(target_os = "linux")]
fn machine() -> Option<String> {
    use std::hash::{DefaultHasher, Hash, Hasher};
    use std::os::unix::fs::MetadataExt;
    // Machines that are restored from one snapshot differ only in their names.
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").ok()?;
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::metadata("/proc/self/ns/pid").ok()?.ino();
    let mut hasher = DefaultHasher::new();
    (host, boot, namespace).hash(&mut hasher);
    Some(format!("{:016x}", hasher.finish()))
}

#[cfg(not(target_os = "linux"))]
fn machine() -> Option<String> {
    None
}

/// A name for this process, of letters, digits and one underscore.
pub fn process_name() -> String {
    format!("{}_{}", machine().as_deref().unwrap_or("unknown"), std::process::id())
}

/// Whether the process of this [name](process_name) has ended for certain. That of another machine may be alive.
pub fn has_ended(process: &str) -> bool {
    let Some((its_machine, number)) = process.split_once('_') else { return false };
    machine().is_some_and(|ours| ours == its_machine) && number.parse().is_ok_and(is_free)
}

#[cfg(unix)]
fn is_free(number: i32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    number > 0
        && Pid::from_raw(number).is_some_and(|process| test_kill_process(process) == Err(rustix::io::Errno::SRCH))
}

#[cfg(not(unix))]
fn is_free(_: i32) -> bool {
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_of_this_machine_is_known_to_have_ended() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        assert!(has_ended(&format!("{}_{}", machine().unwrap(), child.id())));
        assert!(!has_ended(&format!("another_{}", child.id())) && !has_ended(&process_name()));
    }
}

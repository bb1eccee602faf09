//! Names for processes, by which another on the same machine can tell that they have ended.

/// Stands for this boot of the machine and this container's process numbers.
#[cfg(target_os = "linux")]
fn machine() -> Option<u64> {
    use std::os::unix::fs::MetadataExt;
    // Machines that are restored from one snapshot differ only in their names.
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").ok()?;
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = std::fs::metadata("/proc/self/ns/pid").ok()?.ino();
    Some(crate::hash((host, boot, namespace)))
}

/// Stands for this machine and its installation of Windows. A process of an earlier boot has ended in any case.
#[cfg(windows)]
fn machine() -> Option<u64> {
    let installation = crate::identity_at(std::env::var_os("SystemRoot")?.as_ref()).ok()?;
    Some(crate::hash((std::env::var_os("COMPUTERNAME")?, installation)))
}

/// Here no process is known to have ended, so what follows a killed append copies the data file.
#[cfg(not(any(target_os = "linux", windows)))]
fn machine() -> Option<u64> {
    None
}

fn machine_name() -> Option<String> {
    machine().map(|machine| format!("{machine:016x}"))
}

/// A name for this process, of letters, digits and one underscore.
pub fn process_name() -> String {
    format!("{}_{}", machine_name().as_deref().unwrap_or("unknown"), std::process::id())
}

/// Whether the process of this [name](process_name) has ended for certain. That of another machine may be alive.
pub fn has_ended(process: &str) -> bool {
    let Some((its_machine, number)) = process.split_once('_') else { return false };
    machine_name().is_some_and(|ours| ours == its_machine) && number.parse().is_ok_and(is_free)
}

#[cfg(unix)]
fn is_free(number: i32) -> bool {
    use rustix::process::{Pid, test_kill_process};
    number > 0
        && Pid::from_raw(number).is_some_and(|process| test_kill_process(process) == Err(rustix::io::Errno::SRCH))
}

#[cfg(windows)]
fn is_free(number: u32) -> bool {
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};

    use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, WAIT_OBJECT_0};
    use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject};

    // SAFETY: the call takes no pointers, and gives null or a new handle, which is ours to close.
    let process = unsafe { HandleOrNull::from_raw_handle(OpenProcess(PROCESS_SYNCHRONIZE, 0, number)) };
    match OwnedHandle::try_from(process) {
        // SAFETY: the handle is open. A process that has ended keeps its number while anyone has a handle to it.
        Ok(process) => unsafe { WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_OBJECT_0 },
        Err(_) => std::io::Error::last_os_error().raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_of_this_machine_is_known_to_have_ended() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        assert!(has_ended(&format!("{}_{}", machine_name().unwrap(), child.id())));
        assert!(!has_ended(&format!("another_{}", child.id())) && !has_ended(&process_name()));
    }
}

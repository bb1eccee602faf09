//! Who may open a file, so that what is made from a private file stays private.

use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::path::Path;

const OWNER: u32 = 0o600;
const GROUP: u32 = 0o060;
const OTHERS_READ: u32 = 0o004;

/// The most that a new file may allow. The default leaves it to the umask, and so does every access on Windows, where
/// a file inherits its folder's rights.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    mode: u32,
    /// The user and the group that the mode speaks of.
    owners: Option<(u32, u32)>,
    /// Where there is an access control list, the mode's group bits are only its upper limit.
    list: Option<Vec<u8>>,
}

impl Default for Access {
    fn default() -> Self {
        Self { mode: 0o666, owners: None, list: None }
    }
}

impl Access {
    /// For the user alone.
    pub fn owner_only() -> Self {
        Self { mode: OWNER, ..Self::default() }
    }

    /// What an existing file allows. A link is followed.
    pub fn of(path: &Path) -> io::Result<Self> {
        std::fs::metadata(path).map(|metadata| Self::from_metadata(path, &metadata))
    }

    /// The same for a file whose metadata is at hand. A folder allows what it lets users do with its files.
    pub fn from_metadata(path: &Path, metadata: &Metadata) -> Self {
        imp::access(path, metadata)
    }

    /// Whether some users may not read.
    pub fn is_private(&self) -> bool {
        self.mode & OTHERS_READ == 0
    }

    /// Takes away whatever `other` does not allow.
    pub fn narrow(&mut self, other: &Self) {
        let group = |access: &Self| access.owners.map(|(_, group)| group);
        if !self.is_private() && other.is_private() {
            self.owners = other.owners;
            self.list.clone_from(&other.list);
        } else if other.is_private() && (group(self) != group(other) || self.list != other.list) {
            self.mode &= !GROUP;
        }
        self.mode &= other.mode;
    }

    /// Creates a file for writing, which must not exist. At no moment is it more open than this.
    pub fn create(&self, path: &Path) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        imp::create(self, &mut options, path)
    }
}

#[cfg(unix)]
mod imp {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};

    use super::*;

    pub fn access(path: &Path, metadata: &Metadata) -> Access {
        // Only those who may enter a folder can read or write in it.
        let usable = if metadata.is_dir() { (metadata.mode() & 0o111) * 0o6 } else { 0o666 };
        let mode = metadata.mode() & usable | OWNER;
        let list = (mode & OTHERS_READ == 0 && mode & GROUP != 0).then(|| list_of(path)).flatten();
        Access { mode, owners: Some((metadata.uid(), metadata.gid())), list }
    }

    pub fn create(access: &Access, options: &mut OpenOptions, path: &Path) -> io::Result<File> {
        let file = options.mode(if access.is_private() { OWNER } else { access.mode }).open(path)?;
        if let Some((user, group)) = access.owners.filter(|_| access.is_private()) {
            // Only root may give a file away. Whatever else fails leaves the file to its owner alone.
            let has_group =
                fchown(&file, Some(user), Some(group)).or_else(|_| fchown(&file, None, Some(group))).is_ok();
            if has_group && access.mode & GROUP != 0 && set_list(&file, access.list.as_deref()) {
                let _ = file.set_permissions(Permissions::from_mode(access.mode));
            }
        }
        Ok(file)
    }

    #[cfg(target_os = "linux")]
    const LIST: &str = "system.posix_acl_access";

    #[cfg(target_os = "linux")]
    fn list_of(path: &Path) -> Option<Vec<u8>> {
        let mut list = vec![0; rustix::fs::getxattr_query(path, LIST).ok()?];
        let length = rustix::fs::getxattr(path, LIST, &mut list[..]).ok()?;
        Some(list[..length].to_vec())
    }

    /// Returns whether the file now has that list, and not one that it inherited from its folder.
    #[cfg(target_os = "linux")]
    fn set_list(file: &File, list: Option<&[u8]>) -> bool {
        use rustix::fs::{XattrFlags, fremovexattr, fsetxattr};
        use rustix::io::Errno;
        match list {
            Some(list) => fsetxattr(file, LIST, list, XattrFlags::empty()).is_ok(),
            None => matches!(fremovexattr(file, LIST), Ok(()) | Err(Errno::NODATA | Errno::NOTSUP)),
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn list_of(_: &Path) -> Option<Vec<u8>> {
        None
    }

    #[cfg(not(target_os = "linux"))]
    fn set_list(_: &File, _: Option<&[u8]>) -> bool {
        true
    }
}

#[cfg(windows)]
mod imp {
    use super::*;

    pub fn access(_: &Path, _: &Metadata) -> Access {
        Access::default()
    }

    pub fn create(_: &Access, options: &mut OpenOptions, path: &Path) -> io::Result<File> {
        // Windows denies access where a folder has the name.
        options.open(path).map_err(|error| if path.is_dir() { io::ErrorKind::AlreadyExists.into() } else { error })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_keeps_its_rights_only_if_every_private_file_has_that_group() {
        let narrowed = |files: &[(u32, u32)]| {
            let mut access = Access::default();
            files
                .iter()
                .for_each(|&(mode, group)| access.narrow(&Access { mode, owners: Some((1, group)), list: None }));
            (access.mode, access.owners.map(|(_, group)| group))
        };
        assert_eq!(narrowed(&[(0o664, 5), (0o644, 6)]), (0o644, None));
        assert_eq!(narrowed(&[(0o644, 5), (0o660, 6), (0o644, 7)]), (0o640, Some(6)));
        assert_eq!(narrowed(&[(0o640, 5), (0o640, 6)]).0, 0o600);
    }
}

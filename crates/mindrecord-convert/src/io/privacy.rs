//! Who may read the files of a source, so that a dataset which is made of private ones is private too.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use mindrecord::Access;

/// What a dataset may allow if it is made of these files and folders. Those that others may read change nothing.
pub fn access_for(sources: &[PathBuf]) -> Access {
    let mut privacy = Privacy::default();
    for path in sources {
        privacy.add_alone(path);
    }
    privacy.access
}

/// What the private ones among some files and their folders allow. The others leave a new file to the umask.
#[derive(Default)]
pub(crate) struct Privacy {
    access: Access,
    folders: HashSet<PathBuf>,
}

impl Privacy {
    /// The access of some files, and of the folders around them up to `root`.
    pub fn of(paths: impl IntoIterator<Item = impl AsRef<Path>>, root: &Path) -> Access {
        let mut privacy = Self::default();
        for path in paths {
            privacy.add(path.as_ref(), root);
        }
        privacy.access
    }

    /// Counts a file, and the folders around it up to `root`. Returns its size, which the same system call tells.
    pub fn add(&mut self, path: &Path, root: &Path) -> u64 {
        for folder in path.ancestors().skip(1) {
            if self.folders.contains(folder) || !folder.starts_with(root) {
                break;
            }
            self.folders.insert(folder.into());
            self.add_alone(folder);
        }
        self.add_alone(path)
    }

    /// Counts a file or folder and none around it, and returns its size. What cannot be looked at gives no rows.
    pub fn add_alone(&mut self, path: &Path) -> u64 {
        let Ok(about) = fs::metadata(path) else { return 0 };
        let access = Access::from_metadata(path, &about);
        if access.is_private() {
            self.access.narrow(&access);
        }
        about.len()
    }

    pub fn access(&self) -> Access {
        self.access.clone()
    }
}

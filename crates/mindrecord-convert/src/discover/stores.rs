//! Other libraries' stores, which only those libraries can read. Their inner files are neither samples nor tables.

use std::path::Path;

use crate::io::files;
use crate::{Error, Result};

/// Refuses a file that is part of such a store, and says how to bring its rows in.
pub(crate) fn refuse(path: &Path) -> Result<()> {
    let name = files::unpacked_name(path);
    let folder = files::parent(path);
    let above = files::parent(folder);
    let index_has = |key: &str| {
        let head = if name == "index.json" { files::head(path, files::BUFFER).unwrap_or_default() } else { Vec::new() };
        memchr::memmem::find(&head, key.as_bytes()).is_some()
    };
    let (library, root, rows) =
        if name.ends_with(".lance") || (folder.ends_with("_versions") && name.ends_with(".manifest")) {
            ("Lance", above, "lance.dataset(PATH).scanner().to_reader()")
        } else if index_has("\"chunk_bytes\"") {
            ("LitData", folder, "litdata.StreamingDataset(PATH)")
        } else if name.ends_with(".mds") || index_has("\"raw_data\"") {
            ("Mosaic", folder, "streaming.StreamingDataset(local=PATH, batch_size=1)")
        } else if folder.ends_with("_delta_log") {
            ("Delta Lake", above, "deltalake.DeltaTable(PATH).to_pyarrow_dataset().scanner().to_reader()")
        } else if folder.ends_with("metadata") && (name == "version-hint.text" || name.ends_with(".metadata.json")) {
            let reason =
                "this is an Iceberg table, and only its log tells which files are current; export it to Parquet first";
            return Err(Error::input(above.display(), reason));
        } else {
            return Ok(());
        };
    let rows = rows.replace("PATH", &serde_json::Value::from(root.to_string_lossy()).to_string());
    let reason = format!(
        "this is a dataset of {library}, whose files only that library reads; in Python, convert it with \
         mindrecord.write({rows}, \"data.mindrecord\")"
    );
    Err(Error::input(root.display(), reason))
}

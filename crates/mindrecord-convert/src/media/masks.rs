//! Masks, which give each pixel of an image a class.

use std::path::Path;

use mindrecord_transforms::{Orientation, inspect_image};

use super::{decoded_size, read_image, upright};
use crate::table::{Place, RowSink};
use crate::{Error, Result};

/// For each of `to` pixels in a line, the one of `from` that its centre lies in.
pub(crate) fn nearest(from: usize, to: usize) -> impl Iterator<Item = usize> + Clone {
    (0..to).map(move |pixel| (2 * pixel + 1) * from / (2 * to))
}

/// Reads the mask of a photo, and marks both so that `Decode` gives them the same way up. Nothing, if it was reported
/// as a bad row.
pub(crate) fn read_for(photo: &mut Vec<u8>, path: &Path, sink: &mut dyn RowSink) -> Result<Option<Vec<u8>>> {
    let Some((mask, info)) = read_image(path, sink)? else { return Ok(None) };
    let Some((info, of_photo)) = info.zip(inspect_image(photo).ok()) else { return Ok(Some(mask)) };
    let size = decoded_size(&info, true);
    let [stored, shown] = [false, true].map(|is_turned| decoded_size(&of_photo, is_turned));
    let name = path.display().to_string();
    if size != shown && size != stored {
        let reason = format!("it is {} by {} pixels, but its image is {} by {}", size[0], size[1], shown[0], shown[1]);
        return sink.bad_row(Error::input(name, reason)).map(|()| None);
    } else if size != shown {
        sink.remark(Place::whole(&name), "its image is not turned upright, because the mask matches the stored pixels");
    } else {
        if stored == shown && ![Orientation::AS_STORED, info.orientation].contains(&of_photo.orientation) {
            let text = "its image has an EXIF orientation, and the mask is assumed to match the upright picture; if it \
                matches the stored pixels, use Decode(upright=False)";
            sink.remark(Place::whole(&name), text);
        }
        *photo = upright(std::mem::take(photo));
    }
    Ok(Some(upright(mask)))
}

//! Shrinks the images in each row, and moves its boxes, polygons and sizes along.
//!
//! Columns are recognized by their names. An image is a mask if its name has a word such as `mask` or `depth`, or if it
//! is a one-channel PNG of the same size as the row's JPEG. Masks are resized without mixing values. Coordinates are
//! found by names such as `bbox` and `keypoints`, also within JSON text, and belong to the row's first image.

use std::sync::atomic::{AtomicBool, Ordering};

use mindrecord::Value;
use mindrecord_transforms::{ImageFormat, check_image, inspect_image};

use super::RowStep;
use crate::formats::json;
use crate::media::geometry::{self, Movement, Shape};
use crate::media::shrink::{self, Shrinker};
use crate::media::{decoded_size, roles};
use crate::table::{Cells, Column, Place, Reading, RowSink};
use crate::{ConvertOptions, Datum, Error, Result};

/// Much less shows in the picture once it is cropped and enlarged, and much more only makes the file larger.
const USUAL_QUALITY: u8 = 90;

pub(super) struct Resize {
    side: usize,
    quality: u8,
    has_met_image: AtomicBool,
    /// How messages name the option.
    option: String,
}

impl Resize {
    pub fn open(options: &ConvertOptions) -> Result<Option<Self>> {
        let [option, of_quality] = ["resize", "quality"].map(|option| options.spelling.name(option));
        match (options.resize, options.quality) {
            (None, None) => Ok(None),
            (Some(side), None | Some(1..=100)) => {
                let quality = options.quality.unwrap_or(USUAL_QUALITY);
                Ok(Some(Self { side: side.get() as usize, quality, has_met_image: false.into(), option }))
            }
            _ => Err(Error::Usage(format!("{of_quality} takes a number from 1 to 100, and goes with {option}"))),
        }
    }
}

impl RowStep for Resize {
    fn takes(&self, _column: &str) -> bool {
        false
    }

    fn wrap<'s>(&'s self, next: &'s mut dyn RowSink) -> Box<dyn RowSink + 's> {
        Box::new(Resizing { step: self, next, columns: Vec::new(), shrinker: Shrinker::default() })
    }

    fn begin_pass(&self) {
        self.has_met_image.store(false, Ordering::Relaxed);
    }

    fn notices(&self) -> Vec<String> {
        let has_met_image = self.has_met_image.load(Ordering::Relaxed);
        Vec::from_iter(
            (!has_met_image).then(|| format!("no column holds image files, so {} changed nothing", self.option)),
        )
    }
}

/// What a column's name tells.
#[derive(Clone, Default)]
struct Role {
    name: String,
    is_mask: bool,
    shape: Option<Shape>,
    /// 0 for a width, and 1 for a height.
    side: Option<usize>,
    /// Whether it may hold coordinates in a form that is not known.
    is_unknown_shape: bool,
}

impl Role {
    fn of(name: &str) -> Self {
        let words = roles::words(name);
        let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
        let shape = Shape::named(name);
        let is_of_image = |word: &String| ["image", "img", "json", "size"].contains(&word.as_str());
        let side = words.split_last().filter(|(_, before)| before.iter().all(is_of_image));
        Self {
            name: name.into(),
            is_mask: roles::hints_at_annotations(name) || has(&["depth", "disparity", "trimap", "panoptic"]),
            shape,
            side: side.and_then(|(last, _)| ["width", "height"].iter().position(|side| side == last)),
            is_unknown_shape: shape.is_none() && has(&["bbox", "keypoints", "landmarks", "polygon", "points"]),
        }
    }

    /// The struct that it is a member of.
    fn parent(&self) -> &str {
        self.name.rsplit_once('.').map_or("", |(parent, _)| parent)
    }
}

struct Resizing<'s> {
    step: &'s Resize,
    next: &'s mut dyn RowSink,
    /// By the numbers of the cells.
    columns: Vec<Role>,
    shrinker: Shrinker,
}

/// The first image of a row, to which its coordinates belong.
#[derive(Clone, Copy)]
struct MainImage {
    /// The width and height before and after.
    sizes: [[usize; 2]; 2],
    is_jpeg: bool,
}

impl Resizing<'_> {
    /// Shrinks every image file within a value.
    fn shrink(&mut self, value: &mut Datum<'_>, is_mask: bool, main: &mut Option<MainImage>) -> Result<(), String> {
        let file = match value {
            Datum::Value(Value::Bytes(file)) if ImageFormat::of(file).is_some() => file,
            Datum::List(items) => return items.iter_mut().try_for_each(|item| self.shrink(item, is_mask, main)),
            Datum::Record(members) => {
                return members.iter_mut().try_for_each(|(key, member)| {
                    self.shrink(member, is_mask || roles::hints_at_annotations(key), main)
                });
            }
            _ => return Ok(()),
        };
        let info = match inspect_image(file) {
            // Two letters are all that marks a BMP file, and other data may start with them.
            Err(_) if ImageFormat::of(file) == Some(ImageFormat::Bmp) => return Ok(()),
            info => info.map_err(|cause| cause.to_string())?,
        };
        self.step.has_met_image.store(true, Ordering::Relaxed);
        let size = decoded_size(&info, shrink::is_marked_upright(file));
        let shrunk = shrink::shrunk_size(size, self.step.side);
        // WebDataset's `png` beside a `jpg` is a mask, although its name does not say so.
        let is_mask =
            is_mask || main.is_some_and(|main| main.is_jpeg && main.sizes[0] == size && shrink::has_one_channel(file));
        main.get_or_insert(MainImage {
            sizes: [size, shrunk.unwrap_or(size)],
            is_jpeg: info.format == ImageFormat::Jpeg,
        });
        let outcome = match shrunk {
            Some(size) if self.next.is_writing() && is_mask => {
                self.shrinker.mask(file, size).map(|small| *file = small.into())
            }
            Some(size) if self.next.is_writing() => {
                self.shrinker.photo(file, &info, size, self.step.quality).map(|small| *file = small.into())
            }
            // The rows that will be left out must be counted.
            Some(_) if self.next.reading().options.skip_bad => check_image(file).map(drop),
            _ => Ok(()),
        };
        outcome.map_err(|cause| cause.to_string())
    }

    /// Moves a cell that holds coordinates, as such or as JSON text. Nothing, if that cannot be done.
    fn follow(&self, role: &Role, value: &mut Datum<'_>, [from, to]: [[usize; 2]; 2]) -> Option<()> {
        let point = |point: [f64; 2]| [0, 1].map(|axis| point[axis] * to[axis] as f64 / from[axis] as f64);
        let movement = Movement { point: &point, resized: Some([from, to]) };
        let has_boxes =
            || self.columns.iter().any(|other| other.shape == Some(Shape::Boxes) && other.parent() == role.parent());
        let shape = role.shape.filter(|&shape| shape != Shape::Area || has_boxes());
        let apply = |value: &mut Datum<'_>| match shape {
            Some(shape) => movement.of(shape, value),
            None => movement.within(value),
        };
        if let Some(axis) = role.side.filter(|&axis| geometry::number(value) == Some(from[axis] as f64)) {
            *value = if matches!(value, Datum::Value(Value::Str(_))) {
                to[axis].to_string().into()
            } else {
                (to[axis] as i64).into()
            };
            return Some(());
        }
        let Some(text) = value.as_text().filter(|text| text.starts_with(['[', '{'])) else { return apply(value) };
        let Ok(given) = json::parse(text) else { return shape.is_none().then_some(()) };
        let mut moved = given.clone();
        apply(&mut moved)?;
        if moved != given {
            *value = json::to_text(&moved).into();
        }
        Some(())
    }

    fn resize(&mut self, place: Place<'_>, cells: &mut Cells<'_>) -> Result<()> {
        let mut main = None;
        for are_masks in [false, true] {
            for (slot, value) in cells.iter_mut() {
                if self.columns[*slot].is_mask == are_masks {
                    self.shrink(value, are_masks, &mut main)
                        .map_err(|reason| Error::in_column(place, &self.columns[*slot].name, reason))?;
                }
            }
        }
        let Some(MainImage { sizes, .. }) = main.filter(|main| main.sizes[0] != main.sizes[1]) else { return Ok(()) };
        for (slot, value) in cells {
            let role = &self.columns[*slot];
            if role.is_unknown_shape {
                let text = format!("column {:?} is not scaled with its image, as its form is not known", role.name);
                self.next.remark(place, &text);
            }
            self.follow(role, value, sizes).ok_or_else(|| {
                let option = self.next.reading().options.spelling.name("columns");
                let reason = format!("its shapes are not in COCO's form, so they cannot be scaled with the image ({option} can leave them out)");
                Error::in_column(place, &role.name, reason)
            })?;
        }
        Ok(())
    }
}

impl RowSink for Resizing<'_> {
    fn reading(&self) -> &Reading<'_> {
        self.next.reading()
    }

    fn is_writing(&self) -> bool {
        self.next.is_writing()
    }

    fn column(&mut self, column: &Column) -> Result<Option<usize>> {
        let slot = self.next.column(column)?;
        if let Some(slot) = slot {
            self.columns.resize(self.columns.len().max(slot + 1), Role::default());
            self.columns[slot] = Role::of(&column.name);
        }
        Ok(slot)
    }

    fn row(&mut self, place: Place<'_>, cells: &mut Cells<'_>) -> Result<()> {
        match self.resize(place, cells) {
            Ok(()) => self.next.row(place, cells),
            Err(fault) => {
                cells.clear();
                self.next.bad_row(fault)
            }
        }
    }

    fn bad_row(&mut self, error: Error) -> Result<()> {
        self.next.bad_row(error)
    }

    fn remark(&mut self, place: Place<'_>, text: &str) {
        self.next.remark(place, text);
    }
}

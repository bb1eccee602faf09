//! Images with boxes around objects. COCO, VOC and YOLO all give these columns, in COCO's terms.

use std::path::Path;

use mindrecord::{Array, DType, FieldType, Value};
use mindrecord_transforms::ImageInfo;

use super::geometry::{self, Movement};
use super::samples::Annotation;
use super::{decoded_size, read_image, turning, upright};
use crate::formats::json;
use crate::table::{Column, Indexed, Place, RowSink, datum, origin};
use crate::{Datum, Error, Notation, Result};

/// The columns that follow `data`.
pub(crate) fn columns(classes: Vec<String>, id_type: FieldType) -> Vec<Column> {
    let unindexed = |name, kind| Column { index: Indexed::No, ..Column::field(name, kind) };
    vec![
        Column::field("image_id", id_type),
        unindexed("width", FieldType::Number(DType::Int32)),
        unindexed("height", FieldType::Number(DType::Int32)),
        Column::field("boxes", FieldType::Array(DType::Float32, vec![-1, 4])),
        Column { classes: classes.into(), ..Column::field("labels", FieldType::Array(DType::Int32, vec![-1])) },
        Column::field("iscrowd", FieldType::Array(DType::Bool, vec![-1])),
        Column {
            metadata: [(origin::FORM.into(), origin::JSON_TEXT.into())].into(),
            ..unindexed("annotations", FieldType::String)
        },
    ]
}

/// What is annotated in one image.
#[derive(Clone, Default)]
pub(crate) struct Objects {
    /// x, y, width and height of each that has a box.
    pub(super) boxes: Vec<f32>,
    labels: Vec<i32>,
    crowds: Vec<u8>,
    /// The JSON text of each, with a box or without.
    pub(super) annotations: Vec<String>,
}

impl Objects {
    pub fn len(&self) -> usize {
        self.annotations.len()
    }

    /// Adds an annotation with COCO's keys. `label` is asked only if it has a box.
    pub fn add(&mut self, annotation: &Datum<'_>, label: impl FnOnce() -> Result<i32, String>) -> Result<(), String> {
        let sides = annotation.member("bbox").map_or(Some(Vec::new()), geometry::numbers);
        match sides.as_deref() {
            Some([]) => {}
            Some(sides @ &[_, _, width, height]) if sides.iter().all(|side| side.is_finite()) => {
                if width < 0.0 || height < 0.0 {
                    return Err("its box has a width or height below 0".into());
                }
                self.labels.push(label()?);
                self.boxes.extend(sides.iter().map(|&side| side as f32));
                self.crowds.push(
                    annotation.member("iscrowd").and_then(geometry::number).is_some_and(|flag| flag != 0.0).into(),
                );
            }
            _ => return Err("its box is not four numbers".into()),
        }
        self.annotations.push(json::to_text(annotation));
        Ok(())
    }

    /// Adds an object of a format other than COCO, with what else is known of it.
    pub fn add_box(&mut self, label: i32, sides: [f64; 4], more: Vec<(&'static str, Datum<'_>)>) -> Result<(), String> {
        let bbox = Datum::List(sides.map(Datum::from).into());
        let known = [
            ("category_id", label.into()),
            ("bbox", bbox),
            ("area", (sides[2] * sides[3]).into()),
            ("iscrowd", 0.into()),
        ];
        let members = known.into_iter().chain(more).map(|(key, value)| (key.into(), value));
        self.add(&Datum::Record(members.collect()), || Ok(label))
    }

    /// Nothing, if one has a shape that cannot be moved so.
    pub(super) fn moved(&self, movement: &Movement<'_>) -> Option<Self> {
        let mut moved = Self::default();
        let mut labels = self.labels.iter();
        for text in &self.annotations {
            let mut annotation = json::parse(text).ok()?;
            movement.within(&mut annotation)?;
            moved.add(&annotation, || labels.next().copied().ok_or_else(String::new)).ok()?;
        }
        Some(moved)
    }
}

/// What the coordinates of an image's objects are of.
#[derive(Clone, Copy)]
pub(crate) enum Frame {
    /// Pixels of an image with this width and height, if the annotations tell them.
    Pixels(Option<[f64; 2]>),
    /// Shares of the width and height of the upright picture.
    Fractions,
}

impl Frame {
    /// Some tools write 0 for a size that they do not know.
    pub fn of_size(width: Option<f64>, height: Option<f64>) -> Self {
        Self::Pixels(width.zip(height).map(<[f64; 2]>::from).filter(|size| !size.contains(&0.0)))
    }
}

pub(crate) struct AnnotatedImage {
    pub id: String,
    pub frame: Frame,
    pub objects: Objects,
}

impl AnnotatedImage {
    /// The objects in pixels of the picture that `Decode` is to give, and how that relates to the stored one.
    fn fit(&self, info: &ImageInfo) -> Result<(Objects, turning::Outcome), String> {
        let [stored, shown] = [false, true].map(|is_turned| decoded_size(info, is_turned).map(|side| side as f64));
        match self.frame {
            Frame::Fractions => {
                let point = |[x, y]: [f64; 2]| [x * shown[0], y * shown[1]];
                let objects = self.objects.moved(&Movement { point: &point, resized: None });
                Ok((objects.ok_or("its shapes cannot be scaled")?, turning::Outcome::Upright))
            }
            Frame::Pixels(Some(listed @ [width, height])) if listed != stored && listed != shown => Err(format!(
                "it is {} by {} pixels, but its annotations are for {width} by {height}, so they would lie in the \
                 wrong places",
                shown[0], shown[1]
            )),
            Frame::Pixels(listed) => {
                let mut objects = self.objects.clone();
                let outcome = turning::make_upright(&mut objects, listed, info);
                Ok((objects, outcome))
            }
        }
    }
}

impl Annotation for AnnotatedImage {
    fn cells(&self, path: &Path, sink: &mut dyn RowSink) -> Result<Option<Vec<Datum<'_>>>> {
        let needs_file =
            ["data", "width", "height", "boxes", "annotations"].iter().any(|name| sink.reading().wants(name));
        let read = if needs_file { read_image(path, sink)? } else { Some(Default::default()) };
        let Some((mut file, info)) = read else { return Ok(None) };
        let fitted = match (info, self.frame) {
            (Some(info), _) => self.fit(&info).map(|(objects, outcome)| {
                outcome
                    .remark()
                    .into_iter()
                    .for_each(|text| sink.remark(Place::whole(&path.display().to_string()), text));
                let is_turned = outcome != turning::Outcome::Stored;
                if is_turned {
                    file = upright(std::mem::take(&mut file));
                }
                (objects, decoded_size(&info, is_turned))
            }),
            (None, Frame::Pixels(Some(size))) => Ok((self.objects.clone(), size.map(|side| side as usize))),
            (None, _) if !needs_file => Ok((self.objects.clone(), [0; 2])),
            (None, _) => Err("its size is unknown, because Decode does not read its format".into()),
        };
        let (objects, [width, height]) = match fitted {
            Ok(fitted) => fitted,
            Err(reason) => return sink.bad_row(Error::input(path.display(), reason)).map(|()| None),
        };
        let count = objects.labels.len();
        Ok(Some(vec![
            file.into(),
            Datum::Text(self.id.as_str().into(), Notation::Plain),
            (width as i64).into(),
            (height as i64).into(),
            datum::view(DType::Float32, &[count, 4], bytemuck::cast_slice(&objects.boxes).to_vec()).into(),
            Value::from(Array::new(&objects.labels)).into_owned().into(),
            datum::view(DType::Bool, &[count], objects.crowds).into(),
            format!("[{}]", objects.annotations.join(",")).into(),
        ]))
    }
}

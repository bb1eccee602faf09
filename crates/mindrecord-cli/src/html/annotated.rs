//! An image with its boxes, polygons and mask drawn over it, each where the loader will give it.

use mindrecord::{Field, Row, Value};
use mindrecord_convert::{hints_at_annotations, to_png};
use mindrecord_transforms::{Column, Tensor, Transform};
use serde_json::Value as Json;

use super::thumbnail::{apply, shrunk};
use super::{address, escape};
use crate::summary::{Figure, for_each_element};

/// Large enough to see whether a box fits its object.
const LONGEST_SIDE: usize = 384;
/// A page of crowded images stays light with no more boxes or polygons than this in each.
const MOST_SHAPES: usize = 300;
const COLOURS: [[u8; 3]; 8] = [
    [255, 64, 64],
    [0, 200, 83],
    [41, 121, 255],
    [255, 196, 0],
    [213, 0, 249],
    [0, 229, 255],
    [255, 109, 0],
    [174, 234, 0],
];

fn colour(label: usize) -> [u8; 3] {
    COLOURS[label % COLOURS.len()]
}

fn decode(value: &Value<'_>, unchanged: bool) -> Option<Column> {
    let file = value.as_bytes()?;
    let decode = Transform::Decode { upright: None, unchanged, allow_truncated: false, to_8_bits: !unchanged };
    apply(decode, Tensor::new(&[file.len()], file))
}

fn numbers(value: &Value<'_>) -> Vec<f64> {
    let mut numbers = Vec::new();
    value
        .as_array()
        .into_iter()
        .for_each(|array| for_each_element(array, |figure| numbers.push(Figure::float(figure))));
    numbers
}

/// A mask as a PNG file that lets half of the image through, and all of it where the mask is 0.
fn tinted(mask: Tensor<'_>) -> Option<Vec<u8>> {
    let [height, width] = [mask.shape[0], mask.shape[1]];
    let size = mask.bytes.len() / (height * width);
    let step = height.max(width).div_ceil(LONGEST_SIDE);
    let mut pixels = Vec::new();
    for (y, x) in (0..height).step_by(step).flat_map(|y| (0..width).step_by(step).map(move |x| (y, x))) {
        let value = &mask.bytes[(y * width + x) * size..][..size.min(3)];
        let sum: usize = value.iter().map(|&byte| usize::from(byte)).sum();
        let own = value.first_chunk().filter(|[red, green, blue]| red != green || green != blue).copied();
        pixels.extend(own.unwrap_or(colour(sum.saturating_sub(1))).into_iter().chain([if sum == 0 { 0 } else { 128 }]));
    }
    to_png(&[height.div_ceil(step), width.div_ceil(step), 4], &pixels)
}

/// `unit` is the size of a letter, in the image's pixels.
fn boxes(sides: &[f64], fields: &[Field], row: &Row, unit: usize) -> String {
    let classes = fields.iter().find(|field| field.name() == "labels").map_or(&[][..], Field::classes);
    let [labels, crowds] = ["labels", "iscrowd"].map(|name| row.get(name).map(numbers).unwrap_or_default());
    let draw = |(position, [x, y, width, height]): (usize, &[f64; 4])| {
        let label = labels.get(position).map(|&label| label as usize);
        let name = label.map(|label| classes.get(label).cloned().unwrap_or(label.to_string())).unwrap_or_default();
        let [red, green, blue] = colour(label.unwrap_or(0));
        let dashes = if crowds.get(position) == Some(&1.0) { " stroke-dasharray=\"4\"" } else { "" };
        format!(
            "<g color=\"rgb({red},{green},{blue})\"><rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" \
             height=\"{height:.1}\"{dashes}/><text x=\"{x:.1}\" y=\"{y:.1}\" dx=\".2em\" dy=\"1em\" \
             font-size=\"{unit}\">{}</text></g>",
            escape(&name)
        )
    };
    sides.as_chunks().0.iter().take(MOST_SHAPES).enumerate().map(draw).collect()
}

/// The outlines in COCO's annotations.
fn polygons(annotations: &str) -> String {
    let annotations: Vec<Json> = serde_json::from_str(annotations).unwrap_or_default();
    let outlines = annotations.iter().filter_map(|annotation| annotation["segmentation"].as_array()).flatten();
    let draw = |corners: &Vec<Json>| {
        let points: String = corners.iter().filter_map(Json::as_f64).map(|number| format!("{number:.1} ")).collect();
        format!("<polygon points=\"{points}\"/>")
    };
    outlines.filter_map(Json::as_array).take(MOST_SHAPES).map(draw).collect()
}

/// A drawing of a row's image, if the row has boxes or a mask.
pub fn annotated(fields: &[Field], row: &Row) -> Option<String> {
    let cells = || fields.iter().zip(row.values());
    let is_boxes = |field: &Field| {
        (field.name() == "boxes" || field.name().ends_with("bbox"))
            && field.kind().shape().is_some_and(|shape| shape.ends_with(&[4]))
    };
    let sides = cells().find(|(field, _)| is_boxes(field)).map(|(_, value)| numbers(value));
    let mask =
        cells().filter(|(field, _)| hints_at_annotations(field.name())).find_map(|(_, value)| decode(value, true));
    if sides.is_none() && mask.is_none() {
        return None;
    }
    let photo =
        cells().filter(|(field, _)| !hints_at_annotations(field.name())).find_map(|(_, value)| decode(value, false))?;
    let [height, width] = [0, 1].map(|axis| photo.get(0).shape[axis]);
    let layer = |png: Vec<u8>| {
        format!(
            "<image width=\"{width}\" height=\"{height}\" preserveAspectRatio=\"none\" href=\"{}\"/>",
            address(&png)
        )
    };
    Some(format!(
        "<svg viewBox=\"0 0 {width} {height}\">{}{}{}{}</svg>",
        layer(shrunk(photo.get(0), LONGEST_SIDE)?),
        mask.and_then(|mask| tinted(mask.get(0))).map(layer).unwrap_or_default(),
        row.get("annotations").and_then(Value::as_str).map(polygons).unwrap_or_default(),
        boxes(&sides.unwrap_or_default(), fields, row, height.max(width).div_ceil(20)),
    ))
}

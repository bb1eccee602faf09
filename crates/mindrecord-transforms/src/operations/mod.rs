//! The [`Operation`](crate::registry::Operation) of each transform in the registry, a file for each family.

mod affine;
mod arithmetic;
mod array;
mod auto_augment;
mod channels;
mod choice;
mod color;
mod decode;
mod erase;
mod geometry;
mod mix;
mod policies;

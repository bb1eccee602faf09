//! From an image file to its pixels.

use crate::registry::{Decode, Form, Operation};

impl Operation for Decode {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Ok(Form::Decode(self))
    }
}

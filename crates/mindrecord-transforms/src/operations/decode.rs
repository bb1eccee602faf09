//! From an image file to its pixels.

use crate::decode::Decoding;
use crate::registry::{Decode, DecodeWith, Form, Operation};

impl Operation for Decode {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        Ok(Form::Decode(Decoding::default()))
    }
}

impl Operation for DecodeWith {
    const RANDOM: bool = false;

    fn prepare(self) -> Result<Form, String> {
        let Self { upright, unchanged, allow_truncated } = self;
        Ok(Form::Decode(Decoding { upright, unchanged, allow_truncated }))
    }
}

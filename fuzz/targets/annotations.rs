#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| mindrecord_convert::internals::annotations(bytes));

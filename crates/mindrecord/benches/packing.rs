//! Packing and unpacking 2,048 token ids: `cargo bench -p mindrecord --features internals`.

use divan::Bencher;
use mindrecord::DType;
use mindrecord::internals::{pack, unpack};

const COUNT: usize = 2048;

fn tokens(dtype: DType) -> Vec<u8> {
    let ids = (0..COUNT as u64).map(|number| (number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) % 50_000);
    ids.flat_map(|id| id.to_le_bytes().into_iter().take(dtype.size())).collect()
}

#[divan::bench(args = [DType::Int32, DType::Int64])]
fn packing(bencher: Bencher, dtype: DType) {
    let (elements, mut packed) = (tokens(dtype), Vec::new());
    bencher.counter(COUNT).bench_local(|| {
        packed.clear();
        pack(dtype, divan::black_box(&elements), &mut packed);
    });
}

#[divan::bench(args = [DType::Int32, DType::Int64])]
fn unpacking(bencher: Bencher, dtype: DType) {
    let (mut elements, mut packed) = (tokens(dtype), Vec::new());
    pack(dtype, &elements, &mut packed);
    bencher.counter(COUNT).bench_local(|| unpack(dtype, divan::black_box(&packed), &mut elements));
}

fn main() {
    divan::main();
}

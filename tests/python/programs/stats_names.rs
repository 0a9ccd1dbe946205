// Keeps one large chunk from each kind of function that Rust has a name for.
use std::hint::black_box;

extern "C" {
    fn calloc(count: usize, size: usize) -> *mut u8;
}

// The size differs each time, so that the compiler cannot merge two of these functions.
macro_rules! keep {
    ($mebibytes:expr) => {{
        black_box(unsafe { calloc(black_box($mebibytes), 1 << 20) });
    }};
}

struct Shelf<Item>(Item);

impl<Item> Shelf<Item> {
    #[inline(never)]
    fn stock<const COUNT: usize>(&self) {
        keep!(COUNT)
    }
}

trait Order {
    fn place(&self);
}

impl Order for (u8, &[u16]) {
    #[inline(never)]
    fn place(&self) {
        keep!(3)
    }
}

#[inline(never)]
fn größe() {
    keep!(4)
}

fn main() {
    Shelf(0u64).stock::<2>();
    (0u8, &[0u16][..]).place();
    größe();
    black_box::<&dyn Fn()>(&|| keep!(5))();
}

// Allocates a block of a telltale size from an inlined method.
mod shop {
    pub struct Shelf;

    impl Shelf {
        #[inline(always)]
        pub fn stock(&self, count: usize) -> Vec<u8> {
            vec![1; count] // line: stock
        }
    }

    #[inline(never)]
    pub fn open(count: usize) -> usize {
        Shelf.stock(count).leak().as_ptr() as usize // line: open
    }
}

fn main() {
    assert!(shop::open(3000 + std::env::args().count()) != 0);
}

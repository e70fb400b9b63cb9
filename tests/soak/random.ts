/** Seeded choices: the same seed gives the same series. */
export function random(seed: number) {
  const next = () => {
    seed = (seed + 0x9e3779b9) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  };
  const below = (limit: number) => Math.floor(next() * limit);
  return {
    below,
    chance: (share: number) => next() < share,
    pick: (...choices) => choices[below(choices.length)],
    list: (length: number, make) => Array.from({ length }, (_, at) => make(at)),
  };
}

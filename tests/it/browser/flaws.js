// @ts-check

/**
 * @param {string[]} colours Painted over each other.
 * @returns {number} The relative luminance, as WCAG defines it.
 */
function luminance(colours) {
  const canvas = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d", { willReadFrequently: true }));
  for (const colour of colours) {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
  }
  const channels = Array.from(canvas.getImageData(0, 0, 1, 1).data, (value) => value / 255);
  const [red, green, blue] = channels.map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/**
 * @param {Element | null} element
 * @returns {string[]}
 */
function backgrounds(element) {
  return element ? [...backgrounds(element.parentElement), getComputedStyle(element).backgroundColor] : [];
}

/** @returns {string[]} The text with a contrast below 4.5, and what reaches beyond the window. */
export function flaws() {
  const root = document.documentElement;
  const shown = Array.from(document.querySelectorAll("a, .muted, .badge, th, button, pre span")).slice(0, 150);
  const faint = shown.filter((element) => {
    const [text, behind] = [luminance([getComputedStyle(element).color]), luminance(backgrounds(element))];
    return element.getClientRects().length && (Math.max(text, behind) + 0.05) / (Math.min(text, behind) + 0.05) < 4.5;
  });
  const found = faint.map((element) => `faint: ${element.textContent}`);
  return root.scrollWidth > root.clientWidth ? [...found, "wider than the window"] : found;
}

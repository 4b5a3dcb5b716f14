// The theme's search reads a leading hyphen as "without this word", so it cannot find a flag.
// A flag's two hyphens become non-breaking ones here, as they do in the index: see command_help.py.
document.addEventListener("input", ({ target }) => {
  if (!target.matches(".md-search__input") || !/(^|\s)--/.test(target.value)) return;
  const caret = target.selectionStart;
  target.value = target.value.replace(/(^|\s)--/g, "$1\u2011\u2011");
  target.setSelectionRange(caret, caret);
}, true);

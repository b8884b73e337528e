// CommonJS, so that NODE_PATH finds the packages that lint-guests.sh keeps in the cache.
const { configs } = require("@eslint/js");

module.exports = [
  configs.recommended,
  {
    files: ["**/*.js"],
    languageOptions: { globals: { TextDecoder: "readonly", TextEncoder: "readonly" } },
    rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" },
  },
];

// The page's scripts are joined into one, so names that are undefined or unused within a file are
// left to the type checker, which sees them all.
const rules = [
  "array-callback-return", "no-cond-assign", "no-constant-condition", "no-dupe-else-if",
  "no-dupe-keys", "no-duplicate-case", "no-empty", "no-eval", "no-fallthrough", "no-implied-eval",
  "no-loss-of-precision", "no-new-func", "no-redeclare", "no-self-assign", "no-self-compare",
  "no-unreachable", "no-unsafe-optional-chaining", "no-unused-expressions", "no-useless-escape",
  "no-var", "prefer-const", "use-isnan", "valid-typeof",
];

export default [
  {
    languageOptions: { ecmaVersion: 2022, sourceType: "script" },
    rules: {
      ...Object.fromEntries(rules.map((rule) => [rule, "error"])),
      eqeqeq: ["error", "smart"],
    },
  },
];

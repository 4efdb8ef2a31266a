/* ESLint's rules for the picture and the playground. Their scripts are joined into one scope, so
 * undefined names are left to TypeScript, which sees them all. */
const rules = `
  array-callback-return consistent-return eqeqeq for-direction getter-return no-async-promise-executor
  no-cond-assign no-constant-binary-expression no-constant-condition no-dupe-class-members
  no-dupe-else-if no-dupe-keys no-empty no-eval no-fallthrough no-implied-eval no-invalid-regexp
  no-irregular-whitespace no-loss-of-precision no-misleading-character-class no-new-func no-redeclare
  no-self-assign no-self-compare no-sequences no-shadow no-sparse-arrays no-throw-literal
  no-unreachable no-unsafe-finally no-unsafe-negation no-unsafe-optional-chaining
  no-unused-expressions no-useless-assignment no-useless-escape no-var prefer-const use-isnan
  valid-typeof`;

export default [
  {
    files: ["**/*.js"],
    languageOptions: { ecmaVersion: 2022, sourceType: "script" },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      ...Object.fromEntries(rules.match(/\S+/g).map((rule) => [rule, "error"])),
      strict: ["error", "global"],
      "no-unused-vars": ["error", { vars: "local" }],
      "max-lines-per-function": ["error", 60],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Build elements with dom.js, so that a user's text stays text.",
        })),
      ],
    },
  },
];

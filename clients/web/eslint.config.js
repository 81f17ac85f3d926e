import js from "@eslint/js";
import ts from "typescript-eslint";

export default ts.config({ ignores: ["page", "eslint.config.js"] }, js.configs.recommended, {
  files: ["**/*.ts", "**/*.tsx"],
  extends: ts.configs.recommendedTypeChecked,
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "@typescript-eslint/explicit-module-boundary-types": "error",
    "@typescript-eslint/no-floating-promises": [
      "error",
      { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
    ],
  },
});

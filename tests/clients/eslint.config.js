import js from "@eslint/js";
import ts from "typescript-eslint";

export default ts.config({ ignores: ["dist", "eslint.config.js"] }, js.configs.recommended, {
  extends: ts.configs.recommendedTypeChecked,
  languageOptions: { parserOptions: { projectService: true } },
});

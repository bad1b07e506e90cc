import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  clearScreen: false,
  server: { port: 1420, strictPort: true },
  // One file from the program's own memory loads sooner than several, and the content security policy admits no data URL.
  build: { chunkSizeWarningLimit: 800, assetsInlineLimit: 0 },
});

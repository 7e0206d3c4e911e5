// Puts llama.cpp and a small model in .model/, once. It takes about 1.1 GB.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { root } from "../support/aliases.ts";
import { toGguf } from "./gguf.ts";

const LLAMA_BUILD = 9222;
const REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct";
const REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac";

const folder = `${root}.model`;
const llama = `${folder}/llama-${LLAMA_BUILD}`;
export const SERVER = `${llama}/bin/llama-server`;
export const WEIGHTS = `${folder}/${REVISION}-q8.gguf`;

export async function setup() {
  if (!existsSync(SERVER)) installServer();
  if (!existsSync(WEIGHTS)) await installWeights();
}

function installServer() {
  console.log(`Installing llama.cpp build ${LLAMA_BUILD} from conda-forge.`);
  const create = ["create", "-yq", "-p", llama, "--override-channels", "-c", "conda-forge"];
  try {
    execFileSync("micromamba", [...create, `llama.cpp=${LLAMA_BUILD}=cpu*`], { stdio: "inherit" });
  } catch (cause) {
    throw new Error("llama.cpp could not be installed. Is micromamba on the PATH?", { cause });
  }
}

async function installWeights() {
  console.log(`Downloading ${REPOSITORY}.`);
  const [config, tokenizer, weights] = await Promise.all(
    ["config.json", "tokenizer.json", "model.safetensors"].map(download),
  );
  const [exact, rounded] = [`${folder}/bf16.gguf`, `${folder}/q8.gguf`];
  await writeFile(exact, toGguf(JSON.parse(config), JSON.parse(tokenizer), weights));
  execFileSync(`${llama}/bin/llama-quantize`, [exact, rounded, "Q8_0", "1"], { stdio: "pipe" });
  await rm(exact);
  await rename(rounded, WEIGHTS);
}

async function download(file) {
  const response = await fetch(`https://huggingface.co/${REPOSITORY}/resolve/${REVISION}/${file}`);
  if (!response.ok) throw new Error(`${file} of ${REPOSITORY}: HTTP ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

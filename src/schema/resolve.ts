import { ConfigError } from "../errors.ts";

/** A JSON Schema. */
export type JsonSchema = Readonly<Record<string, unknown>>;

/** A schema of zod, valibot, arktype or any other library that follows standardschema.dev. */
export interface StandardSchema<Output = unknown> {
  /** What the standard defines. */
  readonly "~standard": {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (value: unknown) => unknown;
    readonly types?: { readonly output: Output } | undefined;
  };
}

export type Checked<T> =
  | { readonly value: T; readonly issues?: undefined }
  | { readonly issues: readonly string[] };

/** A schema that can be told to a model, and can check what the model wrote. */
export interface ResolvedSchema<T> {
  readonly jsonSchema: JsonSchema;
  validate(value: unknown): Promise<Checked<T>>;
}

export function resolveSchema<T>(
  schema: StandardSchema<T> | JsonSchema,
  jsonSchema?: JsonSchema,
): Promise<ResolvedSchema<T>> {
  throw new ConfigError(`${schema}${jsonSchema}`);
}

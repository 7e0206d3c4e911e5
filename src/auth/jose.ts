// A bundler keeps all of a package that is loaded with import(). Through this file it keeps these.
export { createRemoteJWKSet, EncryptJWT, errors, jwtDecrypt, jwtVerify } from "jose";

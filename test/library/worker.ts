// The Worker that tests run in. Each test brings its own services, through testWorker().
export { Directory, Session } from "toolpost/testing";
export default {};

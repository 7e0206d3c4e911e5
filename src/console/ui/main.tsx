import { render } from "preact";

render(<h1>Toolpost</h1>, document.body);

import type { ComponentChildren, VNode } from "preact";
import { link, linkWith, route } from "../route.ts";
import { Button } from "./controls.tsx";
import { Field, Form } from "./form.tsx";

/** Its fields are the query of the address, so a link or Back gives the same list. */
export function Filters({ children }: { children: ComponentChildren }): VNode {
  const { view, query } = route.value;
  const isFiltered = Object.keys(query).some((name) => name !== "tenant");
  return (
    <Form class="filters" onSubmit={(values) => location.assign(linkWith(values))}>
      {children}
      <div class="row">
        <Button icon="search">Filter</Button>
        {isFiltered && <a href={link(view)}>Clear</a>}
      </div>
    </Form>
  );
}

export function Filter(props: Parameters<typeof Field>[0]): VNode {
  const value = route.value.query[props.name] ?? props.defaultValue;
  return <Field key={value} {...props} defaultValue={value} />;
}

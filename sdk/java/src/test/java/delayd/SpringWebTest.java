package delayd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;
import org.junit.jupiter.api.Test;
import org.springframework.http.HttpHeaders;
import org.springframework.http.ResponseEntity;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.support.StaticWebApplicationContext;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/** Runs the controller of docs/java.md in Spring MVC. */
class SpringWebTest extends OnServers {
    @RestController
    public record Receiver(Inbox inbox, Inbox.Handler handler) {
        @PostMapping("/timeout")
        public ResponseEntity<String> timeout(@RequestHeader HttpHeaders headers, InputStream body) throws IOException {
            Inbox.Reply reply = inbox.receive(headers::getFirst, body.readNBytes(Inbox.READ_LIMIT), handler);
            var response = ResponseEntity.status(reply.status());
            reply.headers().forEach(response::header);
            return response.body(reply.body());
        }
    }

    @Override
    void createQueue() {}

    /** For a byte[] argument, Spring would write the form anew from its parameters. */
    @Test
    void aFormsSignatureVerifies() throws Exception {
        Inbox inbox = SpringInbox.builder(database, new DataSourceTransactionManager(database)).secrets(SECRET).build();
        pushTo(serve(new Receiver(inbox, (transaction, message) -> effect(transaction, new String(message.payload(), UTF_8)))) + "timeout?shop=1", 0);
        String form = "order=1&note=a%20b&url=http://shop/a~b&order=2";
        delayd.schedule(queue, TaskSpec.of("a", Duration.ZERO).withPayload(form).withContentType("application/x-www-form-urlencoded"));
        await("an answer", () -> delayd.get(queue, "a").finishedAt() != null || !delayd.get(queue, "a").lastError().isEmpty());
        assertEquals("", delayd.get(queue, "a").lastError());
        assertEquals(List.of(form), effects());
    }

    @Test
    void aBodyThatIsTooLongIsRefusedBeforeItsEnd() throws IOException {
        var headers = new HttpHeaders();
        headers.set("Webhook-Id", "batch-1");
        var body = new ByteArrayInputStream(new byte[Inbox.READ_LIMIT + 7]);
        var reply = new Receiver(Inbox.builder(database).secrets(SECRET).build(), (transaction, message) -> { }).timeout(headers, body);
        assertEquals("the body is over 4 MiB, so it is not delayd's", reply.getBody());
        assertEquals(7, body.available());
    }

    private String serve(Receiver receiver) throws Exception {
        var beans = new StaticWebApplicationContext();
        beans.getBeanFactory().registerSingleton("receiver", receiver);
        beans.registerSingleton("mapping", RequestMappingHandlerMapping.class);
        beans.registerSingleton("adapter", RequestMappingHandlerAdapter.class);
        var servlets = new ServletContextHandler();
        servlets.addServlet(new ServletHolder(new DispatcherServlet(beans)), "/");
        var server = new Server(new InetSocketAddress("127.0.0.1", 0));
        server.setHandler(servlets);
        server.start();
        closeLater(server::stop);
        return server.getURI().toString();
    }
}

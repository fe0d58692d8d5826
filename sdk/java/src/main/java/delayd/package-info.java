/**
 * delayd calls you back at a time of your choosing, unless you cancel first.
 *
 * <ul>
 *   <li>{@link delayd.Outbox} and {@link delayd.SpringOutbox} schedule and cancel inside your own transaction.
 *   <li>{@link delayd.Inbox} gives each callback one effect, however often it arrives.
 *   <li>{@link delayd.DelaydClient} calls delayd directly, and a {@link delayd.Worker} pulls tasks from it.
 * </ul>
 *
 * <p>An argument that delayd would refuse throws {@link java.lang.IllegalArgumentException} at the call.
 */
package delayd;
